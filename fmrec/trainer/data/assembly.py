"""The parts of a model that come straight from the data."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec
import numpy as np
import polars as pl

from fmrec.arrays import Floats
from fmrec.data.attributes import FeatureRows
from fmrec.data.ids import Ids, Texts
from fmrec.data.searchable import searchable, title_key
from fmrec.model.catalogue import GENRE_SEPARATOR, Catalogue, Record, tidied
from fmrec.model.users import Users
from fmrec.reading.columns import content
from fmrec.trainer.data import features
from fmrec.trainer.data.dataset import Dataset

# A title is often the one before it: a product's variants share theirs, and all may be blank.
_searchable = lru_cache(maxsize=1)(searchable)
_title_key = lru_cache(maxsize=1)(title_key)


def users(dataset: Dataset) -> Users:
    """Every user's query."""
    X = features.attributes(dataset.users)
    return Users(
        ids=Ids.of(dataset.users.ids),
        histories=dataset.events.histories(),
        attributes=dataset.users.attributes,
        features=FeatureRows(X.indptr, X.indices, X.data),
        kinds=dataset.events.kind_names,
        orders=Ids.of(dataset.events.orders.ids) if dataset.events.orders else None,
    )


def catalogue(dataset: Dataset, popularity: Floats) -> Catalogue:
    """Every item's record. popularity: (items,)."""
    items = dataset.items
    # Training reads set fields as cells, which loses their types, so records start from the source.
    shown = dataset.source_items.aligned(items.ids).frame if dataset.source_items else items.frame
    blank = pl.repeat("", len(items.ids), dtype=pl.String, eager=True)
    titles = shown.get_column("title", default=blank).fill_null("")
    genres = shown.get_column("genres", default=blank).fill_null("")
    others = shown.drop("title", "genres", "hidden", strict=False)
    embedded = content.embedding_lengths(items)  # As text, they would be most of the artifact.
    others = pl.DataFrame([column for column in others if column.name not in embedded])
    details = others.to_struct().struct.json_encode() if others.width else blank
    ids = Ids.of(items.ids)
    if dataset.item_fields:
        changed = ids.numbers(list(dataset.item_fields)).tolist()
        fields = [tidied(each, others.columns) for each in dataset.item_fields.values()]
        by_item = dict(zip(changed, fields, strict=True))
        titles, genres, details = _with_fields(titles, genres, details, by_item)
    return Catalogue(
        ids=ids,
        titles=Texts.of(titles),
        words=Texts.of(map(_searchable, titles)),
        genres=Texts.of(genres),
        details=Texts.of(details),
        genre_names=Ids.of(_genre_names(genres)),
        attributes=items.attributes,
        counts=dataset.item_counts,
        popularity=popularity,
        detail_names=tuple(others.columns),
        hidden=np.sort(ids.numbers(items.hidden_ids().to_list())),
        title_keys=np.fromiter(map(_title_key, titles), np.uint32),
    )


def _with_fields(
    titles: pl.Series, genres: pl.Series, details: pl.Series, by_item: Mapping[int, Record]
) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The columns with the fields that were set on some items, each just as it was given."""
    new_titles = titles.to_list()
    new_genres = genres.to_list()
    new_details = details.to_list()
    for item, fields in by_item.items():
        record = msgspec.json.decode(new_details[item] or "{}") | fields
        if "title" in fields:
            new_titles[item] = record.pop("title")
        if "genres" in fields:
            new_genres[item] = GENRE_SEPARATOR.join(record.pop("genres"))
        record.pop("hidden", None)
        new_details[item] = msgspec.json.encode(record).decode()
    return pl.Series(new_titles), pl.Series(new_genres), pl.Series(new_details)


def _genre_names(genres: pl.Series) -> pl.Series:
    """One spelling of each genre, in order, whatever the letter case."""
    return (
        pl.DataFrame({"name": genres.unique().str.split(GENRE_SEPARATOR)})
        .explode("name")
        .filter(pl.col("name") != "")
        .group_by(key=pl.col("name").str.to_lowercase())
        .agg(pl.col("name").min())
        .sort("key")["name"]
    )
