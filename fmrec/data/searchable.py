"""Titles and ids as search sees them."""

import re
import string
import unicodedata
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from fmrec.arrays import Ints
from fmrec.data.ids import Texts

SPACE = ord(" ")
_MARKS = re.compile("[\u0300-\u036f'\u2019]")
# Unicode does not split these into a plain letter and an accent.
_PLAIN_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_WORD = re.compile(r"[^\W_]+")
_BRACKETS = re.compile(r"\(.*?\)")
_SEPARATORS = (string.punctuation + string.whitespace).encode()
# Articles, which catalogues move to the end; and a word that is often written as a sign.
_MINOR_WORDS = frozenset("the a an le la les el il der die das and".split())


class Titles:
    """`searchable` titles. Where the words with some first byte start is kept once it is found."""

    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self._word_starts: dict[int, Ints] = {}

    def word_starts(self, initial: int) -> Ints:
        """The offsets in `texts.data` of the words that start with this byte."""
        if initial not in self._word_starts:
            data = self.texts.data
            spaces = np.flatnonzero((data[:-1] == SPACE) & (data[1:] == initial))
            self._word_starts[initial] = spaces + 1
        return self._word_starts[initial]


def searchable(text: str) -> str:
    """Lower-case words with no accents, each after a space."""
    return "".join(" " + word for word in _WORD.findall(_plain(text)))


def significant(text: str) -> list[str]:
    """The words of a `searchable` text, less any minor ones unless it has no others."""
    words = text.split()
    return [word for word in words if word not in _MINOR_WORDS] or words


def words_key(words: Sequence[str]) -> int:
    """A 32-bit hash of some words, whatever the spaces between them."""
    return crc32("".join(words).encode())


def title_key(title: str) -> int:
    """The `words_key` of a search for this whole title, less what it has in brackets."""
    return words_key(significant(searchable(_BRACKETS.sub("", title))))


def squeezed(text: str) -> bytes:
    """In lower case, with no accents, spaces or ASCII punctuation."""
    return _plain(text).encode(errors="replace").translate(None, _SEPARATORS)


def all_squeezed(texts: Texts) -> Texts:
    """Each text `squeezed`, in one pass."""
    return Texts.split(squeezed(str(texts.data.data, "utf-8")))


def _plain(text: str) -> str:
    lower = unicodedata.normalize("NFKD", text).casefold()
    if lower.isascii():
        return lower.replace("'", "")
    return _MARKS.sub("", lower).translate(_PLAIN_LETTERS)
