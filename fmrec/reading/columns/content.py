"""Works out which columns about items hold text, and which hold embeddings."""

from typing import TYPE_CHECKING

import polars as pl

from fmrec.data import embeddings
from fmrec.data.words import is_phrase
from fmrec.reading.columns import names
from fmrec.reading.columns.cells import spread_sample

if TYPE_CHECKING:
    from fmrec.reading.entities import Entities

_SAMPLED_CELLS = 100


def text_columns(items: "Entities") -> tuple[str, ...]:
    """The title, a description, and any other column of phrases that is not an attribute."""
    not_text = {"genres", *(attribute.name for attribute in items.attributes.each)}
    found = []
    for name, column in items.columns().items():
        cells = _sample(column)
        phrases = [cell for cell in cells if is_phrase(cell)]
        is_named = name == "title" or "description" in names.plain(name)
        reads_as_text = name not in not_text and len(phrases) > len(cells) / 2
        if cells and (is_named or reads_as_text) and not embeddings.length_in(cells):
            found.append(name)
    return tuple(found)


def embedding_lengths(items: "Entities") -> dict[str, int]:
    """By the name of each column of embeddings."""
    lengths = {name: embedding_length(column) for name, column in items.columns().items()}
    return {name: length for name, length in lengths.items() if length}


def embedding_length(column: pl.Series) -> int | None:
    """Of the embeddings in a column of text, or None if it holds something else."""
    return embeddings.length_in(_sample(column))


def _sample(column: pl.Series) -> list[str]:
    """Filled cells from all along the column, if it is one of text."""
    if column.dtype != pl.String:
        return []
    return spread_sample(column.drop_nulls(), _SAMPLED_CELLS).to_list()
