"""Decides which column is the user, the item, the rating, the time and so on."""

from dataclasses import dataclass

from fmrec.errors import FmrecError
from fmrec.reading.columns import doubts, names, positions, times
from fmrec.reading.columns.evidence import Sample, flag
from fmrec.reading.options import FLAGGED_ROLES, NONE, ReadOptions
from fmrec.reading.table import Table

# In the order in which they choose a column.
_ROLES = ("user", "item", "time", "event", "order", "count", "price", "value", "rating", "title")
_PAIR_ROLES = ("user", "item", "time", "count")
_ORDER_NUMBER = r"^#\S*\d|^[^a-z\s]*\d{4}[^a-z\s]*$"  # #17 or SO-1001, and not a person's name
_MOST_DISAGREEMENT = 0.25  # an order has one user, and an item one name, give or take some mess


@dataclass(frozen=True)
class Roles:
    """The name of the column in each role."""

    user: str
    item: str
    rating: str | None
    time: str | None
    count: str | None  # the quantity
    event: str | None = None  # the kind of event
    order: str | None = None
    price: str | None = None  # of one unit
    value: str | None = None  # of the whole line
    title: str | None = None  # the item's name


def column(table: Table, wanted: str, option: str) -> str:
    """The column that the user named, by name in any spelling or by position from 1."""
    columns = table.columns
    if wanted in columns:
        return wanted
    spelled_alike = [name for name in columns if names.plain(name) == names.plain(wanted)]
    if len(spelled_alike) == 1:
        return spelled_alike[0]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    listed = ", ".join(columns)
    raise FmrecError(f"{table.name} has no column {wanted!r} for {option}; it has {listed}")


def assign(table: Table, options: ReadOptions, taken: list[str], pairs: bool, test: bool) -> Roles:
    """Flags decide first. The rest is told by names or positions, where the values agree.

    `taken` are the context columns. A role's choice rests only on the roles that choose before
    it, so naming a column that would have been found changes nothing.
    """
    sample = Sample(table)
    named = options.named_columns
    found = _flagged(table, named)
    rated = not pairs and not options.implicit and named.get("rating") != NONE

    def free_columns() -> list[str]:
        return [name for name in table.columns if name not in [*found.values(), *taken]]

    for role in _ROLES if table.header else positions.ROLES:
        is_settled = role in found or (named.get(role) == NONE and role not in ("user", "item"))
        if is_settled or (pairs and role not in _PAIR_ROLES) or (role == "rating" and not rated):
            continue
        if table.header:
            candidates = _by_name(sample, role, free_columns(), found, guess=not pairs)
        else:
            candidates = positions.candidates(sample, role, free_columns(), found)
        _refuse_unless_clear(table, role, candidates)
        if candidates:
            found[role] = candidates[0]

    # Test rows are checked as pairs are, unless their first column would shift all the others.
    trained = pairs or (test and not doubts.counts_up(sample, table.columns[0]))
    for role in ("user", "item"):
        if role not in named:
            doubts.check_id(sample, role, found, trained)
    if rated and "rating" not in named and (table.header or not (test or options.scale)):
        doubts.check_rating(sample, found, free_columns())
    if not rated:
        found.pop("rating", None)
    optional = {role: found.get(role) for role in _ROLES if role not in ("user", "item")}
    return Roles(found["user"], found["item"], **optional)


def _flagged(table: Table, named: dict[str, str]) -> dict[str, str]:
    """The columns that the user named, by role."""
    found = {}
    for role, wanted in named.items():
        if wanted != NONE:
            found[role] = column(table, wanted, f"--{role}-column")
    if len(set(found.values())) < len(found):
        raise FmrecError(f"{table.name}: one column is named for two roles")
    return found


def _refuse_unless_clear(table: Table, role: str, candidates: list[str]) -> None:
    if len(candidates) > 1 and role in FLAGGED_ROLES and role not in ("event", "order"):
        tied = " or ".join(candidates)
        flags = ", or ".join(flag(table, role, name) for name in candidates)
        neither = ", or --implicit if there is none" if role == "rating" else ""
        raise FmrecError(f"{table.name}: {tied} could be the {role}; pass {flags}{neither}")
    if not candidates and role in ("user", "item"):
        listed = ", ".join(table.columns)
        raise FmrecError(
            f"{table.name}: cannot tell which column is the {role} ({listed}); "
            f"pass --{role}-column with its name or number"
        )


def _by_name(
    sample: Sample, role: str, free: list[str], found: dict[str, str], guess: bool
) -> list[str]:
    """The best named columns whose values agree. With `guess`, values alone may tell the time."""
    tiers = names.ranked(role, free)
    if role == "item":
        tiers += names.ranked("title", free)
    for tier in tiers:
        agreeing = [name for name in tier if _agrees(sample, role, name, found)]
        if agreeing:
            return agreeing
    if role == "time" and guess:
        unnamed = [name for name in free if _is_unnamed_time(sample, name, found)]
        if len(unnamed) == 1:
            return unnamed
    return []


def _agrees(sample: Sample, role: str, name: str, found: dict[str, str]) -> bool:
    """Whether a column's values could be what its name says."""
    match role:
        case "user" | "item":
            return names.is_id(role, name) or not sample.is_dates(name)
        case "time":
            values = sample.ratings(name)
            is_placeholder = values.n_unique() == 1 and values[0] < times.SMALLEST_DATE_NUMBER
            written = sample.text(name)
            is_words = len(written) > 0 and not written.str.contains(r"\d").any()
            return not is_placeholder and not is_words
        case "event":
            if sample.has_any(name, names.KINDS):
                return sample.is_kinds(name) or names.plain(name) not in names.VAGUE_EVENTS
            if sample.is_attribute(name, found["user"], found["item"]):
                return False
            if names.is_id(role, name):
                return sample.is_kinds(name) or sample.is_like_stars(name)
            return sample.is_kinds(name) and names.plain(name) not in names.VAGUE_EVENTS
        case "order":
            written = sample.text(name)
            form = _ORDER_NUMBER if names.plain(name) == "name" else r"\d"
            is_numbered = names.is_id(role, name) or written.str.contains(form).all()
            has_one_user = sample.disagreement(found["user"], name) <= _MOST_DISAGREEMENT
            return len(written) > 0 and is_numbered and has_one_user
        case "price" | "value":
            is_sale = "order" in found or names.plain(name) not in names.VAGUE_RATINGS
            return is_sale and len(sample.ratings(name)) > 0
        case "rating":
            if names.plain(name) in names.VAGUE_RATINGS:
                return not sample.is_recent_epochs(name)
        case "title":
            return _names_items(sample, name, found)
    return True


def _names_items(sample: Sample, name: str, found: dict[str, str]) -> bool:
    """Not if it follows the customer, or may be a review's title and no item has two to compare."""
    user = found["user"]
    item = found["item"]
    if "rating" in found and sample.text(item).is_unique().all():
        return False
    if sample.disagreement(item, user) and not sample.disagreement(name, user):
        return False
    is_varied = sample.distinct(name) > sample.distinct(item) / 2
    return is_varied and sample.disagreement(name, item) <= _MOST_DISAGREEMENT


def _is_unnamed_time(sample: Sample, name: str, found: dict[str, str]) -> bool:
    if names.is_code(name) or names.is_other_time(name):
        return False
    is_time = sample.is_recent_epochs(name) or sample.is_dates(name)
    return is_time and not sample.is_attribute(name, found["user"], found["item"])
