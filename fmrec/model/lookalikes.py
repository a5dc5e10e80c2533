"""Finds the items with events that a new item is most like, by its words and its embedding.

Those are its *lenders*. An item with no events borrows a share of each one's score:

    score(item) = (1 - sum of the shares) * what its attributes give + sum share * score(lender)
    share       = _MOST_BORROWED * pull / (doubt + sum of the pulls)
    pull        = cosine ** _SHARPNESS * the lender's trust

A score is linear in the parameters, so the item's w and vectors are mixed once, and it is a column
of the FM like any other. Only the correction is borrowed for each query: see `model.loans`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.data import embeddings
from fmrec.data.attributes import Features
from fmrec.data.ids import UNKNOWN, Ids
from fmrec.data.words import words_of
from fmrec.errors import FmrecError
from fmrec.model import top
from fmrec.model.loans import LENDERS, Loans
from fmrec.model.neighbours import SparseRows

_SHARPNESS = 3
_MOST_BORROWED = 0.7  # under 1, so that an untried item does not displace those that it is like
_MOST_WORDS = 24  # an item is known by this many of its words, the weightiest
_TITLE_WEIGHT = 2  # a word of the title counts as this many of a description
_EMBEDDINGS_AT_ONCE = 128


class Matches(NamedTuple):
    """Lenders, by their positions in `Lookalikes.lenders`, and their cosines: (matches,)."""

    positions: Ints
    cosines: Floats


@dataclass(frozen=True)
class Vocabulary:
    """Turns the text in some columns into TF-IDF features.

    rarities: (words + 1,), each one's inverse document frequency. The last is an unknown word's.
    """

    columns: tuple[str, ...]
    words: Ids
    rarities: Floats

    def encode(self, counts: Mapping[str, int]) -> Features:
        """From `word_counts`. The row would have unit length if it had the unknown words too."""
        numbers = self.words.numbers(counts)
        uses = np.fromiter(counts.values(), np.float32)
        weights = (1 + np.log(uses)) * self.rarities[numbers]
        kept = np.argsort(-weights, kind="stable")[:_MOST_WORDS]
        length = np.linalg.norm(weights[kept])
        kept = kept[(numbers[kept] != UNKNOWN) & (weights[kept] > 0)]
        return Features(numbers[kept], weights[kept] / length)


@dataclass(frozen=True)
class EmbeddingIndex:
    """The lenders' embeddings from one column, centred and cut to their main directions.

    mean: (length,). directions: (length, kept).
    positions: (embedded,), in `Lookalikes.lenders`. vectors: (embedded, kept), of unit length.
    """

    column: str
    mean: Floats
    directions: Floats
    positions: Ints
    vectors: Floats

    def read(self, record: Mapping[str, Any]) -> Floats | None:
        """An item's embedding, if it has one of the right length. Zeros stand for none."""
        vector = embeddings.parsed(_field(record, self.column))
        if vector is None or len(vector) != len(self.mean) or not vector.any():
            return None
        return vector

    def check(self, fields: Mapping[str, Any]) -> None:
        """Refuse a value that is no such embedding."""
        value = _field(fields, self.column)
        vector = embeddings.parsed(value)
        if value is not None and (vector is None or len(vector) != len(self.mean)):
            raise FmrecError(f"{self.column} must be a list of {len(self.mean)} numbers")

    def matches(self, records: Sequence[Mapping[str, Any]]) -> Iterator[Matches]:
        """Each record's nearest. One with no embedding is given the mean, which is near to none."""
        for start in range(0, len(records), _EMBEDDINGS_AT_ONCE):
            found = map(self.read, records[start : start + _EMBEDDINGS_AT_ONCE])
            block = np.array([self.mean if vector is None else vector for vector in found])
            for cosines in unit((block - self.mean) @ self.directions) @ self.vectors.T:
                nearest = top.largest(cosines, LENDERS)
                yield Matches(self.positions[nearest], cosines[nearest].clip(0))


@dataclass(frozen=True)
class Lookalikes:
    """An index of the items that can lend.

    lenders: (lenders,), item numbers. trust: (lenders,), which grows with an item's events.
    by_word: a row for each word, with positions in `lenders` and the word's feature in each.
    doubt: a pull towards borrowing nothing, which is large where likeness says little.
    """

    lenders: Ints
    trust: Floats
    vocabulary: Vocabulary
    by_word: SparseRows
    embeddings: tuple[EmbeddingIndex, ...]
    doubt: float = 1.0

    def content(self, record: Mapping[str, Any]) -> list[Any]:
        """The values that an item's loans depend on."""
        columns = [*self.vocabulary.columns, *(index.column for index in self.embeddings)]
        return [_field(record, column) for column in columns]

    def loans(self, records: Sequence[Mapping[str, Any]]) -> Loans:
        """With a row for each record."""
        lenders, pulls = self.pulls(records)
        return Loans(lenders, shares_of(pulls, self.doubt))

    def pulls(self, records: Sequence[Mapping[str, Any]]) -> tuple[Ints, Floats]:
        """Each record's lenders, as item numbers, and their pulls. Both are (records, LENDERS)."""
        lenders, pulls = Loans.none(len(records))
        by_embeddings = [index.matches(records) for index in self.embeddings]
        for row, found in enumerate(zip(map(self._by_words, records), *by_embeddings, strict=True)):
            positions, cosines = map(np.concatenate, zip(*found, strict=True))
            of_matches = cosines**_SHARPNESS * self.trust[positions]
            best = top.largest(of_matches, LENDERS)
            lenders[row, : len(best)] = self.lenders[positions[best]]
            pulls[row, : len(best)] = of_matches[best]
        return lenders, pulls

    def _by_words(self, record: Mapping[str, Any]) -> Matches:
        words = self.vocabulary.encode(word_counts(record, self.vocabulary.columns))
        links = self.by_word.links(words.columns)
        positions, match_of_link = np.unique(links.items, return_inverse=True)
        cosines = np.bincount(match_of_link, links.times(words.values))
        return Matches(positions, cosines)


def shares_of(pulls: Floats, doubt: float) -> Floats:
    """Both are (borrowers, LENDERS)."""
    return np.asarray(_MOST_BORROWED * pulls / (doubt + pulls.sum(axis=1, keepdims=True)))


def word_counts(record: Mapping[str, Any], columns: Sequence[str]) -> Counter[str]:
    """How often each word comes in an item's text."""
    counts: Counter[str] = Counter()
    for column in columns:
        text = _field(record, column)
        if isinstance(text, list):
            text = " ".join(map(str, text))
        if isinstance(text, str):
            weight = _TITLE_WEIGHT if column == "title" else 1
            counts.update(words_of(text) * weight)
    return counts


def unit(vectors: Floats) -> Floats:
    """(..., length), each scaled to unit length unless it is zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def _field(record: Mapping[str, Any], column: str) -> Any:
    """Names match in any case."""
    for name, value in record.items():
        if value is not None and name.casefold() == column.casefold():
            return value
    return None
