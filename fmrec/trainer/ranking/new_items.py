"""Builds the index of lookalikes, and places the items that have no events."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from fmrec.arrays import Floats, Ints, Sparse
from fmrec.data import embeddings
from fmrec.data.attributes import NO_FEATURES
from fmrec.data.ids import Ids
from fmrec.fm.formula import FM
from fmrec.model.loans import Loans
from fmrec.model.lookalikes import (
    EmbeddingIndex,
    Lookalikes,
    Vocabulary,
    shares_of,
    unit,
    word_counts,
)
from fmrec.model.neighbours import SparseRows
from fmrec.model.ranking import RankingModel
from fmrec.progress import log
from fmrec.reading.columns import content
from fmrec.reading.table import inert
from fmrec.trainer.data import features
from fmrec.trainer.data.dataset import Dataset

# These bound the index's size, and the time to place one item. The most seen items are kept.
_MOST_LENDERS = 100_000
_MOST_LENDERS_A_WORD = 256
_MOST_EMBEDDED = 20_000
_MOST_WORDS = 200_000
_MOST_DIRECTIONS = 256
# This bounds the time for a list. Those with the largest shares borrow of a lender's correction.
_MOST_BORROWERS = 64

_COMMON_SHARE = 0.5  # a word that more of the lenders have says nothing
_TRUST_POWER = 0.5  # of a lender's events
_RECORDS_AT_ONCE = 10_000
_DOUBTS = np.geomspace(1e-4, 1, 13)  # no higher: a close match, such as a sequel, always counts
_LENDERS_TRIED = 500  # to choose among the doubts


def lines(data: Dataset) -> list[str]:
    """What training says of the columns that it takes for text and for embeddings."""
    sources = [f"the words of {name}" for name in content.text_columns(data.items)]
    sources += [f"the embeddings in {name}" for name in content.embedding_lengths(data.items)]
    return [f"  items with no events are placed by {inert(', '.join(sources))}"] if sources else []


def placed(ranking: RankingModel, data: Dataset, new: Ints | None = None) -> RankingModel:
    """With new items placed by their attributes, their words and their embeddings.

    By default, those are all the items that have no events.
    """
    counts = data.item_counts
    if new is None:
        new = np.flatnonzero(counts == 0)
    text_columns = content.text_columns(data.items)
    lengths = content.embedding_lengths(data.items)
    frame = pl.DataFrame([data.items.frame[name] for name in (*text_columns, *lengths)])
    attributes = features.attributes(data.items)
    lookalikes = None
    if frame.width:
        lookalikes = _index(frame, text_columns, lengths, counts)
        lookalikes = replace(lookalikes, doubt=_best_doubt(lookalikes, frame, attributes, ranking))
    if not len(new):
        return replace(ranking, lookalikes=lookalikes)

    loans = Loans.none(len(new))
    if lookalikes:
        for start in range(0, len(new), _RECORDS_AT_ONCE):
            block = slice(start, start + _RECORDS_AT_ONCE)
            records = frame[new[block]].to_dicts()
            loans.lenders[block], loans.shares[block] = lookalikes.loans(records)

    # They start as added items do: whatever vectors of their own a trainer left them are noise.
    by_attributes = attributes[new] @ ranking.item_features
    as_candidates, as_past_events = np.hsplit(by_attributes, 2)
    w = np.full(len(new), ranking.new_item_weight)

    def with_new(trained: Floats, own: Floats) -> Floats:
        parameters = trained.copy()
        parameters[new] = loans.mixed(own, trained)
        return parameters

    fm = ranking.fm
    return replace(
        ranking,
        fm=FM(fm.w0, with_new(fm.w, w), with_new(fm.V, as_candidates)),
        history=with_new(ranking.history, as_past_events),
        lookalikes=lookalikes,
        borrowers=_by_lender(new, loans, len(counts)),
    )


def _best_doubt(
    lookalikes: Lookalikes, frame: pl.DataFrame, attributes: Sparse, ranking: RankingModel
) -> float:
    """The one that puts some lenders nearest to their own v, when they are placed as if new.

    `frame` has each item's text and embeddings. attributes: (items, features).
    """
    tried = lookalikes.lenders[:: 1 + len(lookalikes.lenders) // _LENDERS_TRIED]
    lenders, pulls = lookalikes.pulls(frame[tried].to_dicts())
    pulls[lenders == tried[:, None]] = 0
    V = ranking.fm.V
    by_attributes = attributes[tried] @ ranking.item_features[:, : V.shape[1]]

    def error(doubt: float) -> float:
        mixed = Loans(lenders, shares_of(pulls, doubt)).mixed(by_attributes, V)
        return float(np.square(mixed - V[tried]).sum())

    return min(_DOUBTS.tolist(), key=error) if pulls.any() else lookalikes.doubt


def _by_lender(new: Ints, loans: Loans, item_count: int) -> SparseRows | None:
    """A row for each item, with those of new: (borrowers,) that borrow from it."""
    rows, places = loans.shares.nonzero()
    if not len(rows):
        return None
    lenders = loans.lenders[rows, places]
    shares = loans.shares[rows, places]
    order = np.lexsort([-shares, lenders])
    lengths = np.bincount(lenders, minlength=item_count)
    return _first_of_each(lengths, new[rows[order]], shares[order], _MOST_BORROWERS)


def _first_of_each(lengths: Ints, items: Ints, weights: Floats, most: int) -> SparseRows:
    """As `SparseRows.of`, with each row cut short after `most` entries."""
    starts = lengths.cumsum() - lengths
    kept = np.arange(len(items)) - np.repeat(starts, lengths) < most
    return SparseRows.of(np.minimum(lengths, most), items[kept], weights[kept])


def _index(
    frame: pl.DataFrame, text_columns: tuple[str, ...], lengths: dict[str, int], counts: Ints
) -> Lookalikes:
    """`frame` has the text columns, and those with embeddings of `lengths`. counts: (items,)."""
    most_seen_first = np.argsort(-counts, kind="stable")
    lenders = most_seen_first[: min(np.count_nonzero(counts), _MOST_LENDERS)]
    trust = counts[lenders] ** _TRUST_POWER
    of_lenders = frame[lenders]
    vocabulary = _vocabulary(of_lenders, text_columns)
    indexes = [_embedding_index(of_lenders[name], length) for name, length in lengths.items()]
    return Lookalikes(
        lenders=lenders.astype(np.int32),
        trust=(trust / trust.mean()).astype(np.float32),
        vocabulary=vocabulary,
        by_word=_by_word(of_lenders, vocabulary),
        embeddings=tuple(index for index in indexes if index),
    )


def _vocabulary(lenders: pl.DataFrame, columns: tuple[str, ...]) -> Vocabulary:
    """rarity = 1 + log(lenders / the lenders that have the word), or 0 for a common word."""
    holders: Counter[str] = Counter()
    described = 0
    for record in lenders.iter_rows(named=True):
        words = word_counts(record, columns)
        holders.update(words.keys())
        if words:
            described += 1
    kept = dict(holders.most_common(_MOST_WORDS))
    uses = np.array([*kept.values(), 1])
    rarities = 1 + np.log(max(described, 1) / uses)
    rarities[uses > max(_COMMON_SHARE * described, 1)] = 0
    return Vocabulary(columns, Ids.of(kept), rarities.astype(np.float32))


def _by_word(lenders: pl.DataFrame, vocabulary: Vocabulary) -> SparseRows:
    """A row for each word, with the first few lenders that have it."""
    rows = [
        vocabulary.encode(word_counts(record, vocabulary.columns))
        for record in lenders.iter_rows(named=True)
    ]
    starts = np.cumsum([0, *(len(row.columns) for row in rows)])
    columns, values = map(np.concatenate, zip(NO_FEATURES, *rows, strict=True))
    by_word = features.csr(values, columns, starts, len(vocabulary.words)).T.tocsr()
    lengths = np.diff(by_word.indptr)
    return _first_of_each(lengths, by_word.indices, by_word.data, _MOST_LENDERS_A_WORD)


def _embedding_index(cells: pl.Series, length: int) -> EmbeddingIndex | None:
    """From each lender's cell. None if no lender has an embedding."""
    filled = ((position, cell) for position, cell in enumerate(cells) if cell is not None)
    found = {}
    faulty = 0
    for position, cell in islice(filled, _MOST_EMBEDDED):
        vector = embeddings.parsed(cell)
        if vector is None or len(vector) != length:
            faulty += 1
        elif vector.any():
            found[position] = vector
    if faulty:
        log.warning(
            "Passed over %s cells of %r that are not %s numbers", faulty, cells.name, length
        )
    if not found:
        return None

    vectors = np.array(list(found.values()))
    mean = vectors.mean(axis=0)
    vectors -= mean
    rows = unit(vectors)
    _, ascending = np.linalg.eigh(rows.T @ rows)
    directions = np.ascontiguousarray(ascending[:, -_MOST_DIRECTIONS:])
    positions = np.array(list(found), np.int32)
    return EmbeddingIndex(cells.name, mean, directions, positions, unit(vectors @ directions))
