"""The fields that requests and replies of every subject share."""

from typing import Annotated

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    WithJsonSchema,
)
from pydantic_core import core_schema
from typing_extensions import TypedDict

from fmrec.app.config import MAX_LABELS, MAX_N, MAX_OFFSET, MAX_TEXT
from fmrec.data.ids import MAX_ID_LENGTH
from fmrec.data.times import EARLIEST, LATEST

NO_OTHER_FIELDS = ConfigDict(extra="forbid")
# For a union of the tags "one" and "many". An error names the faults of the form that was meant.
ONE_THEN_MANY = Field(union_mode="left_to_right")

_PRINTABLE = r"^[^\x00-\x1f]*$"

# An id in a body is text, or an integer that stands for its digits. Either fails with one message.
_TEXT_ID = core_schema.str_schema(
    min_length=1, max_length=MAX_ID_LENGTH, pattern=_PRINTABLE, strict=True
)
_DIGITS = core_schema.no_info_after_validator_function(str, core_schema.int_schema(strict=True))
_ID = core_schema.union_schema(
    [_TEXT_ID, core_schema.chain_schema([_DIGITS, _TEXT_ID])],
    mode="left_to_right",
    custom_error_type="id",
    custom_error_message=(
        f"an id is an integer, or text of 1 to {MAX_ID_LENGTH} printable characters"
    ),
)
_TEXT_ID_IN_SPEC = {
    "type": "string",
    "minLength": 1,
    "maxLength": MAX_ID_LENGTH,
    "pattern": _PRINTABLE,
}

Id = Annotated[
    str,
    GetPydanticSchema(lambda *_: _ID),
    WithJsonSchema({"anyOf": [_TEXT_ID_IN_SPEC, {"type": "integer"}]}),
]
ItemId = Annotated[Id, Field(validation_alias=AliasChoices("item_id", "movie_id"))]
Kind = Annotated[Id, Field(description="Such as view or purchase, in any case")]
UrlId = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH, pattern=_PRINTABLE)]
Text = Annotated[str, Field(max_length=MAX_TEXT, pattern=_PRINTABLE)]
Labels = Annotated[list[Text], Field(max_length=MAX_LABELS)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e15, le=1e15)]
Timestamp = Annotated[
    float,
    Field(strict=True, allow_inf_nan=False, ge=EARLIEST, le=LATEST, description="Epoch seconds"),
]
Context = Annotated[dict[Text, Id | None], Field(max_length=MAX_LABELS)]


def one_message(message: str) -> GetPydanticSchema:
    """For a union, which would otherwise report a fault for each of its members."""
    error = {"custom_error_type": "value", "custom_error_message": message}
    return GetPydanticSchema(lambda union, handler: {**handler(union), **error})


AttributeValue = Annotated[
    Text | Number | StrictBool | Labels,
    one_message(
        f"a value is a number, true or false, a line of up to {MAX_TEXT:,} characters, "
        f"or a list of up to {MAX_LABELS} lines"
    ),
]


class Page(BaseModel):
    """The `n` entries that follow the first `offset`."""

    model_config = NO_OTHER_FIELDS

    n: int = Field(10, ge=1, le=MAX_N)
    offset: int = Field(0, ge=0, le=MAX_OFFSET)


class GenrePage(Page):
    """A page of items."""

    genre: Labels = Field(default_factory=list, description="Keep items that have any of these")


class Versioned(TypedDict):
    """A reply that says which model made it."""

    model_version: str


class Problem(TypedDict):
    """An error. `detail` names the field or the cause."""

    detail: str
