"""The requests and replies of the routes that list items, or explain a list."""

from typing import Annotated, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from fmrec.app.config import MAX_BATCH, MAX_HISTORY, MAX_LABELS
from fmrec.app.schemas.fields import (
    NO_OTHER_FIELDS,
    AttributeValue,
    Context,
    GenrePage,
    Id,
    ItemId,
    Kind,
    Labels,
    Number,
    Text,
    UrlId,
    Versioned,
)
from fmrec.data.experiments import Assignment
from fmrec.data.query import Source
from fmrec.filters.parser import MAX_LENGTH
from fmrec.serving.explanations import Explanation
from fmrec.serving.lists import Entry
from fmrec.serving.selection import PROMOTE_SHARE
from fmrec.serving.trending import DEFAULT_DAYS, MAX_DAYS


class FilterQuery(GenrePage):
    """What every list takes. Each field is a keyword of the `Recommender`'s method."""

    exclude: list[UrlId] = Field(
        default_factory=list, max_length=MAX_BATCH, description="Item ids to leave out"
    )
    filter: str | None = Field(
        None,
        max_length=MAX_LENGTH,
        description="Keep items that meet a condition, spelt as in SQL: in_stock AND price < 20",
    )
    promote: str | None = Field(
        None, max_length=MAX_LENGTH, description="Give some slots to items that meet this condition"
    )
    promote_share: float = Field(PROMOTE_SHARE, ge=0, le=1, description="Their share of the slots")
    fields: Labels = Field(default_factory=list, description="Attributes to add to each entry")


class TrendingQuery(FilterQuery):
    """The options of the trending list."""

    days: float = Field(DEFAULT_DAYS, gt=0, le=MAX_DAYS, description="The length of the window")


class SimilarQuery(FilterQuery):
    """The options of an item's list."""

    by: Literal["taste", "together"] = Field(
        "taste", description="Items like it, or those that go in the same order or visit"
    )


class ListQuery(FilterQuery):
    """The options of a user's list."""

    include_seen: bool | None = Field(
        None,
        description="Keep all of the history's items, or none. By default those that were only "
        "viewed stay, and so do bought ones where people buy the same items again",
    )
    sort: Literal["score", "rating"] = "score"
    diversity: float = Field(
        0, ge=0, le=1, description="0 is by score alone; 1 is as varied as can be"
    )
    explain: bool = Field(False, description="Add `because`, up to three reasons for each item")
    experiment: bool = Field(
        True, description="False gives the plain list, and counts the user in no experiment"
    )


@with_config(NO_OTHER_FIELDS)
class Seen(TypedDict):
    """An item in a history. With no rating, it goes by its `event`, or counts as liked."""

    item_id: ItemId
    rating: NotRequired[Number | None]
    event: NotRequired[Kind | None]


class ListRequest(ListQuery):
    """A list's options, and whom it is for."""

    model_config = ConfigDict(extra="forbid", strict=True)

    user_id: Id | None = None
    exclude: list[Id] = Field(default_factory=list, max_length=MAX_BATCH)
    history: list[Seen] = Field(
        default_factory=list,
        max_length=MAX_HISTORY,
        description="Oldest first. Where the data has orders, the basket to complete",
    )
    attributes: dict[Text, AttributeValue | None] | None = Field(None, max_length=MAX_LABELS)
    context: Context | None = None
    candidates: Annotated[list[Id], Field(max_length=MAX_BATCH)] | None = Field(
        None, description="Rank only these"
    )


class EntriesReply(Versioned):
    """Items, best first."""

    items: list[Entry]


class ListReply(EntriesReply):
    """`source` says what the list was made from, and `experiment` which arm made it, if any."""

    user_id: str | None
    source: Source
    unknown_items: NotRequired[list[str]]
    experiment: NotRequired[Assignment]


class ExplanationReply(Explanation, Versioned):
    """`base` and the contributions add up to `score`."""
