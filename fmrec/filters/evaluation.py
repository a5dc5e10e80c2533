"""Finds the items that meet a condition, by array operations.

As in SQL, a comparison with a missing value is neither true nor false, and nor is its negation. So
each node is asked either where it is true or where it is false, and NOT swaps the question.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Protocol

import numpy as np

from fmrec.arrays import Bools, Ints
from fmrec.data.attribute_types import DESCRIPTIONS, AttributeType, Schema
from fmrec.data.times import DAY
from fmrec.filters import tree
from fmrec.filters.tree import Condition, ConditionError, Constant
from fmrec.model.columns import ANY_KEY, Ranges

_NUMBER = AttributeType("number")
_ZERO = Ranges([0.0], [0.0])
_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_NAMES_SHOWN = 20
_LONGEST_SHOWN = 100  # characters of a name
_LEAST_LIKENESS = 0.75  # of a slip to a kind of event: one letter in four


class SeenItems(Protocol):
    """What a condition asks of a user's history."""

    @property
    def known_kinds(self) -> Callable[[], set[str]]:
        """Gives the kinds of event that anyone in the data set has had."""

    def __call__(self, kind: str | None) -> Ints:
        """The items that the user has had in an event of this kind, or with None, of any."""


class Items(Protocol):
    """What a condition asks of a catalogue. Each mask is a new array: (items,)."""

    @property
    def schema(self) -> Schema: ...

    def __len__(self) -> int: ...

    def number(self, item_id: str) -> int:
        """The item's number, which is negative if there is no such item."""

    def matching(self, name: str, ranges: Ranges) -> Bools:
        """Whether each item has a value of this attribute in the ranges."""

    def first_seen_in(self, ranges: Ranges) -> Bools:
        """Whether each item first appeared in these ranges of epoch seconds."""


def meets(condition: Condition, items: Items, seen: SeenItems | None = None) -> Bools:
    """Whether the condition is true of each item: (items,). With no `seen`, none has been."""
    return _Evaluation(items, seen, time.time()).where(condition.root, True)


def unknown_attribute(name: str, schema: Schema) -> str:
    """What to tell someone who asked for an attribute that no item has."""
    name = name[:_LONGEST_SHOWN]
    names = list(schema.types)
    shown = get_close_matches(name, names, n=1) or names[:_NAMES_SHOWN]
    return f"there is no attribute {name!r} (try {', '.join(shown)})"


@dataclass(frozen=True)
class _Evaluation:
    items: Items
    seen: SeenItems | None
    now: float

    def where(self, node: tree.Node, truth: bool) -> Bools:
        """Whether the node has this truth value for each item."""
        match node:
            case tree.Not(operand):
                return self.where(operand, not truth)
            case tree.And(operands):
                return self._joined(operands, truth, needs_all=truth)
            case tree.Or(operands):
                return self._joined(operands, truth, needs_all=not truth)
            case tree.Seen():
                is_seen = self._is_seen(node)
                return is_seen if truth else ~is_seen
            case tree.IsNull(subject):
                has_value = self._has_value(subject)
                return ~has_value if truth else has_value
            case tree.IsTrue(subject):
                is_false = self._is_false(subject)
                return self._with_other_value(subject, is_false) if truth else is_false
            case tree.Comparison(subject):
                is_true = self._compared(node)
                return is_true if truth else self._with_other_value(subject, is_true)

    def _joined(self, operands: tuple[tree.Node, ...], truth: bool, needs_all: bool) -> Bools:
        join = np.logical_and if needs_all else np.logical_or
        mask = self.where(operands[0], truth)
        for operand in operands[1:]:
            join(mask, self.where(operand, truth), out=mask)
        return mask

    def _marked(self, numbers: Ints | list[int]) -> Bools:
        mask = np.zeros(len(self.items), bool)
        mask[numbers] = True
        return mask

    def _is_seen(self, term: tree.Seen) -> Bools:
        if self.seen is None:
            return self._marked([])
        if term.kind:
            _refuse_slip(term.kind, self.seen.known_kinds() | {"purchase"}, term.position)
        return self._marked(self.seen(term.kind))

    def _has_value(self, subject: tree.Attribute | tree.Age) -> Bools:
        if isinstance(subject, tree.Age):
            return self.items.first_seen_in(ANY_KEY)
        name, _ = self._resolved(subject)
        if name == "item_id":
            return np.ones(len(self.items), bool)
        return self.items.matching(name, ANY_KEY)

    def _with_other_value(self, subject: tree.Attribute | tree.Age, matches: Bools) -> Bools:
        """Whether each item has a value, yet is not among `matches`, all of which have one."""
        has_value = self._has_value(subject)
        has_value ^= matches
        return has_value

    def _is_false(self, subject: tree.Attribute) -> Bools:
        name, attribute_type = self._resolved(subject)
        if not attribute_type.takes(False):
            fault = f"{name} is {DESCRIPTIONS[attribute_type.kind]}, so it must be compared"
            raise ConditionError(subject.position, fault)
        return self.items.matching(name, _ZERO)

    def _compared(self, comparison: tree.Comparison) -> Bools:
        subject = comparison.subject
        operator = comparison.operator
        if isinstance(subject, tree.Age):
            ages = [_key("age_days()", _NUMBER, each) for each in comparison.constants]
            times = [self.now - DAY * age for age in ages]
            return self.items.first_seen_in(_ranges(_MIRRORED[operator], times))

        name, attribute_type = self._resolved(subject)
        if attribute_type.kind == "empty":
            return self._marked([])
        if operator != "=" and attribute_type.kind not in ("number", "date"):
            description = DESCRIPTIONS[attribute_type.kind]
            fault = f"{name} is {description}, and {operator} needs numbers or ISO dates"
            raise ConditionError(subject.position, fault + _why_text(attribute_type))
        keys = [_key(name, attribute_type, each) for each in comparison.constants]
        if name == "item_id":  # An id matches only as it is spelled.
            numbers = [self.items.number(each.written) for each in comparison.constants]
            return self._marked([number for number in numbers if number >= 0])
        return self.items.matching(name, _ranges(operator, keys))

    def _resolved(self, subject: tree.Attribute) -> tuple[str, AttributeType]:
        schema = self.items.schema
        name = schema.spelling(subject.name)
        if name is None:
            raise ConditionError(subject.position, unknown_attribute(subject.name, schema))
        if schema.types[name].kind == "embedding":
            raise ConditionError(subject.position, f"{name} is an embedding, and cannot be tested")
        return name, schema.types[name]


def _refuse_slip(kind: str, known: set[str], position: int) -> None:
    """Any other new kind passes, so that a page can ask for one before its first event arrives."""
    if kind in known:
        return
    as_long = [each for each in known if abs(len(each) - len(kind)) <= 1]
    alike = get_close_matches(kind, as_long, n=1, cutoff=_LEAST_LIKENESS)
    if alike:
        raise ConditionError(position, f"no event has the kind {kind!r} (try {alike[0]!r})")


def _key(name: str, attribute_type: AttributeType, constant: Constant) -> float:
    value = constant.written if attribute_type.kind == "text" else constant.value
    key = attribute_type.key(value)
    if key is None or not attribute_type.takes(constant.value):
        fault = f"{name} must be compared with {DESCRIPTIONS[attribute_type.kind]}"
        raise ConditionError(constant.position, fault + _why_text(attribute_type))
    return key


def _why_text(attribute_type: AttributeType) -> str:
    stray = attribute_type.stray[:_LONGEST_SHOWN]
    return f" (the table's cell {stray!r} is not a number)" if stray else ""


def _ranges(operator: str, keys: list[float]) -> Ranges:
    if operator == "=":
        return Ranges(keys, keys)
    (key,) = keys
    if operator.startswith("<"):
        return Ranges([-math.inf], [key if operator == "<=" else math.nextafter(key, -math.inf)])
    return Ranges([key if operator == ">=" else math.nextafter(key, math.inf)], [math.inf])
