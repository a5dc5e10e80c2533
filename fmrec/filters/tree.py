"""A condition, as the parser gives it. A `position` counts characters from 1."""

from dataclasses import dataclass
from typing import NamedTuple

from fmrec.errors import FmrecError


class ConditionError(FmrecError):
    """A fault at some place in a condition's text."""

    def __init__(self, position: int, fault: str) -> None:
        super().__init__(f"{fault}, at position {position}")


class Attribute(NamedTuple):
    """An attribute's name, as it was written."""

    name: str
    position: int


class Age(NamedTuple):
    """`age_days()`."""

    position: int


class Constant(NamedTuple):
    """`written` is its text, which for a number may say more than its value does, as 007 does."""

    value: str | float | bool
    written: str
    position: int


@dataclass(frozen=True)
class Comparison:
    """`operator` is = < <= > or >=. Only = can have several constants, which is `IN`."""

    subject: Attribute | Age
    operator: str
    constants: tuple[Constant, ...]


@dataclass(frozen=True)
class IsTrue:
    """An attribute that stands alone."""

    subject: Attribute


@dataclass(frozen=True)
class IsNull:
    subject: Attribute | Age


@dataclass(frozen=True)
class Seen:
    """In an event of this kind, or with None, of any."""

    kind: str | None
    position: int


@dataclass(frozen=True)
class Not:
    operand: "Node"


@dataclass(frozen=True)
class And:
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["Node", ...]


Term = Comparison | IsTrue | IsNull | Seen
Node = Term | Not | And | Or


@dataclass(frozen=True)
class Condition:
    """A tree, its text, and whether its truth depends on the user or on the clock."""

    text: str
    root: Node
    uses_history: bool
    uses_clock: bool
