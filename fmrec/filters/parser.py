"""From a condition's text to its tree."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from fmrec.data.feedback import IMPRESSION, as_kind
from fmrec.errors import FmrecError
from fmrec.filters import tree
from fmrec.filters.tree import Condition, ConditionError

if TYPE_CHECKING:
    from lark import Lark, Token

MAX_LENGTH = 10_000  # characters
MAX_DEPTH = 20  # of brackets and NOTs within one another
MAX_TERMS = 100
_CONDITIONS_KEPT = 128
_LONGEST_SHOWN = 60  # characters of the user's text, in an error

_GRAMMAR = r"""
    ?start: any
    ?any: all (_OR all)*
    ?all: unit (_AND unit)*
    ?unit: NOT unit                                        -> negation
         | OPEN any ")"                                    -> brackets
         | subject                                         -> alone
         | subject OPERATOR _constant                      -> comparison
         | subject [NOT] _IN OPEN _constant ("," _constant)* ")" -> membership
         | subject _IS [NOT] _NULL                         -> null_test
    ?subject: NAME | QUOTED_NAME | call
    call: NAME OPEN [TEXT] ")"
    _constant: NUMBER | TEXT | TRUE | FALSE

    _OR: "or"i
    _AND: "and"i
    NOT: "not"i
    _IN: "in"i
    _IS: "is"i
    _NULL: "null"i
    TRUE: "true"i
    FALSE: "false"i
    OPEN: "("
    OPERATOR: /<=|>=|<>|!=|=|<|>/
    NAME: /[^\W\d]\w*/
    QUOTED_NAME: /"([^"]|"")+"/
    TEXT: /'([^']|'')*'/
    NUMBER: /[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    %ignore /\s+/
"""


@lru_cache(_CONDITIONS_KEPT)
def parse(text: str) -> Condition:
    """Only the syntax is checked here. Names and types are checked against a catalogue."""
    from lark import UnexpectedCharacters, UnexpectedToken

    if len(text) > MAX_LENGTH:
        raise FmrecError(f"a condition has at most {MAX_LENGTH:,} characters")
    try:
        parsed = _parser().parse(text)
    except UnexpectedCharacters as error:
        fault = "a quote is not closed" if error.char in "'\"" else f"unexpected {error.char!r}"
        raise ConditionError((error.pos_in_stream or 0) + 1, fault) from error
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise ConditionError(len(text) + 1, "the condition ends too soon") from error
        raise _unexpected(error.token, error.expected) from error
    builder = _Builder()
    root = builder.node(parsed, depth=0)
    return Condition(text, root, builder.uses_history, builder.uses_clock)


@cache
def _parser() -> "Lark":
    """Made at first use, since lark is slow to import and many programs never filter."""
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _unexpected(token: "Token", expected: set[str]) -> ConditionError:
    fault = f"unexpected {token[:_LONGEST_SHOWN]}"
    if "NUMBER" in expected and token.type == "_NULL":
        fault += " (write IS NULL)"
    elif "TEXT" in expected and token.type in ("NAME", "QUOTED_NAME"):
        fault += " (text goes in 'single quotes')"
    return ConditionError(_position(token), fault)


class _Builder:
    """Turns lark's tree into ours, within the limits, and notes what it depends on."""

    def __init__(self) -> None:
        self.uses_history = False
        self.uses_clock = False
        self._terms = 0

    def node(self, parsed: Any, depth: int) -> tree.Node:
        if parsed.data in ("any", "all"):
            operands = tuple(self.node(child, depth) for child in parsed.children)
            return tree.Or(operands) if parsed.data == "any" else tree.And(operands)
        if parsed.data not in ("negation", "brackets"):
            return self._term(parsed.data, *parsed.children)
        opening, inner = parsed.children
        if depth == MAX_DEPTH:
            raise ConditionError(_position(opening), f"nested more than {MAX_DEPTH} deep")
        operand = self.node(inner, depth + 1)
        return tree.Not(operand) if parsed.data == "negation" else operand

    def _term(self, rule: str, first: Any, *rest: Any) -> tree.Node:
        is_call = not isinstance(first, str)
        position = _position(first.children[0] if is_call else first)
        self._terms += 1
        if self._terms > MAX_TERMS:
            raise ConditionError(position, f"more than {MAX_TERMS} terms")

        subject = self._call(first) if is_call else tree.Attribute(_unquoted(first), position)
        if isinstance(subject, tree.Seen):
            if rule != "alone":
                raise ConditionError(position, "seen() stands alone, or after NOT")
            return subject
        if rule == "alone":
            if isinstance(subject, tree.Age):
                raise ConditionError(position, "age_days() must be compared with a number")
            return tree.IsTrue(subject)

        term: tree.Term
        if rule == "comparison":
            operator, token = rest
            is_negated = operator in ("!=", "<>")
            plain_operator = "=" if is_negated else str(operator)
            term = tree.Comparison(subject, plain_operator, (_constant(token),))
        elif rule == "membership":
            negation, _, *tokens = rest
            is_negated = negation is not None
            term = tree.Comparison(subject, "=", tuple(map(_constant, tokens)))
        else:
            is_negated = rest[0] is not None
            term = tree.IsNull(subject)
        return tree.Not(term) if is_negated else term

    def _call(self, call: Any) -> tree.Seen | tree.Age:
        name, _, argument = call.children
        if name.lower() == "seen":
            self.uses_history = True
            kind = None if argument is None else as_kind(_unquoted(argument))
            if argument is not None and kind in (None, IMPRESSION):
                raise ConditionError(_position(argument), f"no history has the kind {argument}")
            return tree.Seen(kind, _position(name))
        if name.lower() == "age_days" and argument is None:
            self.uses_clock = True
            return tree.Age(_position(name))
        fault = f"{name[:_LONGEST_SHOWN]} is not one of seen(), seen('kind') and age_days()"
        raise ConditionError(_position(name), fault)


def _constant(token: "Token") -> tree.Constant:
    if token.type == "TEXT":
        return tree.Constant(_unquoted(token), _unquoted(token), _position(token))
    value = float(token) if token.type == "NUMBER" else token.type == "TRUE"
    return tree.Constant(value, str(token), _position(token))


def _unquoted(token: "Token") -> str:
    """Within quotes, a doubled quote stands for one."""
    if token.type == "NAME":
        return str(token)
    quote = token[0]
    return token[1:-1].replace(2 * quote, quote)


def _position(token: "Token") -> int:
    return (token.start_pos or 0) + 1
