"""The requests and replies of /items."""

from typing import Annotated, Any, Required

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, with_config
from typing_extensions import TypedDict

from fmrec.app.config import MAX_BATCH, MAX_DESCRIPTION, MAX_EMBEDDING, MAX_LABELS
from fmrec.app.schemas.fields import (
    NO_OTHER_FIELDS,
    GenrePage,
    ItemId,
    Labels,
    Number,
    Text,
    Versioned,
    one_message,
)
from fmrec.filters.parser import MAX_LENGTH
from fmrec.serving.audience import Member

_RESERVED_NAMES = ("title", "genres", "hidden")
_Embedding = Annotated[list[Number], Field(max_length=MAX_EMBEDDING)]
_Description = Annotated[
    str, Field(max_length=MAX_DESCRIPTION, pattern=r"^[^\x00-\x08\x0b\x0c\x0e-\x1f]*$")
]
_Value = Annotated[
    _Description | Number | StrictBool | Labels | _Embedding,
    one_message(
        f"a value is a number, true or false, text of up to {MAX_DESCRIPTION:,} characters with no "
        f"control characters but tabs and line breaks, or a list of up to {MAX_LABELS} labels or "
        f"{MAX_EMBEDDING:,} numbers"
    ),
]


class SearchQuery(GenrePage):
    """With no words, the most seen items."""

    q: Text = Field("", description="Words from the title, or part of an id")
    filter: str | None = Field(
        None, max_length=MAX_LENGTH, description="Keep items that meet a condition"
    )


class _ItemFields(TypedDict, total=False, extra_items=_Value | None):  # type: ignore[call-arg]
    """Any other field is an attribute, a text or an embedding."""

    title: Text
    genres: Labels
    hidden: StrictBool


def _check_names(fields: dict[str, Any]) -> dict[str, Any]:
    names_are_plain = all(0 < len(name) <= MAX_LABELS and name.isprintable() for name in fields)
    if len(fields) > MAX_LABELS or not names_are_plain:
        raise ValueError(
            f"an item has at most {MAX_LABELS} fields, each named by 1 to {MAX_LABELS} characters"
        )
    for name in fields:
        if name not in _RESERVED_NAMES and name.casefold() in _RESERVED_NAMES:
            raise ValueError("title, genres and hidden are spelled in lower case")
    return fields


ItemChange = Annotated[_ItemFields, AfterValidator(_check_names)]


@with_config(ConfigDict(extra="allow"))
class _BatchItem(TypedDict, total=False, extra_items=_Value | None):  # type: ignore[call-arg]
    """An item's id, and the fields to set on it."""

    item_id: Required[ItemId]
    title: Text
    genres: Labels
    hidden: StrictBool


@with_config(NO_OTHER_FIELDS)
class ItemChanges(TypedDict):
    """They are stored in order, all or none."""

    items: Annotated[
        list[Annotated[_BatchItem, AfterValidator(_check_names)]], Field(max_length=MAX_BATCH)
    ]


@with_config(ConfigDict(extra="allow"))
class Item(TypedDict):
    """With the item table's other columns. `events` is how many it had in training."""

    item_id: str
    title: str
    genres: list[str]
    hidden: bool
    events: int


class ItemReply(Item, Versioned):
    """One item, as it is now."""


class ItemsReply(Versioned):
    """The items found, best match first. `more` says whether there is a next page."""

    items: list[Item]
    more: bool


class AudienceReply(Versioned):
    """Users, likeliest first."""

    users: list[Member]
