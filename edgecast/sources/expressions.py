"""JMESPath expressions and detector templates, checked when the config is loaded."""

import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from reprlib import repr as brief
from typing import Any

import jmespath
from jmespath import exceptions, functions, lexer, visitor

from edgecast.errors import Rejected, UsageError
from edgecast.sources.delimited import Spelled, with_point

MAX_EXPRESSION_LENGTH = 2000
NAME_IT = "if that means no value, list it under `missing`"
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_DECIMAL = re.compile(r"\s*[-+]?([0-9]{1,20}(\.[0-9]{1,20})?|\.[0-9]{1,20})([eE][-+]?[0-9]{1,2})?\s*")
_COMPARISONS = {"eq", "ne", "lt", "lte", "gt", "gte"}
_LITERALS = "write text as 'car', and numbers, true and false in backticks, as `14`"


def as_number(value: object) -> float | None:
    """A JSON number, or one that a device wrote as a string."""
    if isinstance(value, str):
        return float(value) if _DECIMAL.fullmatch(value) else None
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30:
        return float(value)
    return None


def as_mark(value: object) -> float | str:
    """A value as it is compared with those that mean "missing"."""
    number = as_number(value)
    return str(value).strip().lower() if number is None else number


class _Values(visitor.TreeInterpreter):
    """Unlike in JMESPath, 0 is false after ! and in a filter: devices write their flags as 0 and 1."""

    def __init__(self, options: jmespath.Options, conditions: "_Values | None" = None) -> None:
        super().__init__(options)
        self._conditions = conditions or self

    def visit_not_expression(self, node: Any, value: Any) -> bool:
        return not self._conditions.visit(node["children"][0], value)

    def visit_filter_projection(self, node: Any, value: Any) -> list[Any] | None:
        base, pick, condition = node["children"]
        if not isinstance(items := self.visit(base, value), list):
            return None
        picked = (self.visit(pick, item) for item in items if self._conditions.visit(condition, item))
        return [one for one in picked if one is not None]


class _Conditions(_Values):
    """Here 0 is false for && and || too. As a value, `n || other` must keep a count of 0."""

    def _is_false(self, value: object) -> bool:
        return not value


class Scope(functions.Functions):
    """The message in hand, and the functions that edgecast adds to JMESPath."""

    def __init__(self, decimal: str | None = None) -> None:
        self._decimal = decimal
        self.message: Any = None
        self.captures: Mapping[str, str] = {}
        self.missing: Collection[float | str] = ()  # for the quantity in hand
        options = jmespath.Options(custom_functions=self)
        self.conditions = _Conditions(options)
        self.values = _Values(options, self.conditions)

    def holding(self, message: Any, captures: Mapping[str, str]) -> "Scope":
        """One scope serves message after message, as new interpreters are slow to warm up."""
        self.message, self.captures = message, captures
        return self

    @functions.signature()
    def _func_message(self) -> Any:
        return self.message

    @functions.signature({"types": ["string"]})
    def _func_topic(self, name: str) -> str:
        return self.captures[name]

    @functions.signature({"types": []})
    def _func_to_string(self, value: object) -> Any:
        if isinstance(value, Spelled):
            return str(value)
        return super()._func_to_string(value)  # type: ignore[misc]  # the stubs lack it

    @functions.signature({"types": ["array", "null"]})
    def _func_sum(self, items: list[Any] | None) -> float | None:
        """The standard sum makes 0 of nothing, which would invent a count."""
        if not items or all(item is None for item in items):
            return None
        items = [with_point(item, self._decimal) for item in items]
        if self.missing and any(as_mark(item) in self.missing for item in items):
            return None
        numbers = [number for item in items if (number := as_number(item)) is not None and number >= 0]
        if len(numbers) < len(items):
            advice = "if an absent part means 0, write not_null(part, `0`)" if None in items else NAME_IT
            raise ValueError(f"cannot sum {brief(items)}; {advice}")
        return sum(numbers)


class Expression:
    def __init__(self, key: str, text: str, captures: Collection[str]) -> None:
        self.key = key
        self.text = " ".join(text.split())
        try:
            if len(text) > MAX_EXPRESSION_LENGTH:
                raise UsageError(f"it is longer than {MAX_EXPRESSION_LENGTH} characters")
            _check_literals(text)
            self._tree = jmespath.compile(text).parsed
            for node in _nodes(self._tree):
                if node["type"] == "function_expression":
                    _check_call(node["value"], node["children"], captures)
                elif node["type"] == "subexpression" and node["children"][0]["type"] == "not_expression":
                    raise UsageError("! binds to the first name only; write !(a.b)")
        except exceptions.ParseError as error:
            at = error.lex_position
            place = f"at character {at + 1}" if at < len(text) else "at its end"
            hint = _LITERALS + ', and a field name with - or @ in it as "lane-1"'
            raise UsageError(f"{key}: {text!r} is not valid JMESPath {place}; {hint}") from error
        except (UsageError, ValueError, RecursionError) as error:
            raise UsageError(f"{key}: in {text[:200]!r}, {error}") from error

    def value(self, record: Any, scope: Scope) -> Any:
        return self._run(scope.values, record)

    def holds(self, record: Any, scope: Scope) -> bool:
        return bool(self._run(scope.conditions, record))

    def _run(self, interpreter: visitor.TreeInterpreter, record: Any) -> Any:
        try:
            return interpreter.visit(self._tree, record)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise Rejected("mapping", f"{self.key} fails on this message: {str(error)[:200]}") from error


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):  # a slice's children are numbers
        yield node
        for child in node["children"]:
            yield from _nodes(child)


def _check_call(name: str, arguments: list[dict[str, Any]], captures: Collection[str]) -> None:
    known = Scope.FUNCTION_TABLE.get(name)
    if known is None:
        raise UsageError(f"there is no function {name}()")
    wanted = known["signature"]
    variadic = wanted and wanted[-1].get("variadic")
    if len(arguments) < len(wanted) or (len(arguments) > len(wanted) and not variadic):
        raise UsageError(f"{name}() takes {len(wanted)} argument(s), not {len(arguments)}")
    if name == "topic":
        if arguments[0]["type"] != "literal":
            raise UsageError("topic() takes a capture's name in single quotes")
        check_capture(str(arguments[0]["value"]), captures)


def _check_literals(text: str) -> None:
    """`type == "end"` and `moving == true` are valid, but compare with fields of those names."""
    try:
        with warnings.catch_warnings(action="error", category=PendingDeprecationWarning):
            tokens = list(lexer.Lexer().tokenize(text))
    except PendingDeprecationWarning:
        raise UsageError(f"backticks must hold JSON; {_LITERALS}") from None
    for (before, token), after in zip(pairwise(tokens), tokens[2:], strict=False):
        word = token["type"] == "unquoted_identifier" and token["value"] in ("true", "false")
        quoted = token["type"] == "quoted_identifier" and after["type"] != "dot"
        if before["type"] in _COMPARISONS and (word or quoted):
            raise UsageError(f"{token['value']} would be read as a field's name; {_LITERALS}")


def check_capture(name: str, captures: Collection[str]) -> None:
    if name not in captures:
        known = ", ".join(f"{{{capture}}}" for capture in captures) or "none"
        raise UsageError(f"{{{name}}} is not a capture in the topic, which has {known}")


class Template:
    """A detector's name: `{device}` is a capture, and anything else in braces is an expression."""

    def __init__(self, key: str, text: str, captures: Collection[str]) -> None:
        self._parts: list[str | Expression] = []
        for place, part in enumerate(PLACEHOLDER.split(text)):
            if place % 2 == 0:
                if "{" in part or "}" in part:
                    raise UsageError(f"{key}: the braces in {text!r} do not pair up")
                self._parts.append(part)
            elif part.isidentifier():
                try:
                    check_capture(part, captures)
                except UsageError as error:
                    raise UsageError(f"{key}: {error}; a field of the message is {{@.{part}}}") from error
                self._parts.append(Expression(key, f"topic('{part}')", captures))
            else:
                self._parts.append(Expression(key, part, captures))

    def filled(self, record: Any, scope: Scope) -> str:
        return "".join(part if isinstance(part, str) else _word(part, record, scope) for part in self._parts)


def _word(part: Expression, record: Any, scope: Scope) -> str:
    value = part.value(record, scope)
    if isinstance(value, Spelled):
        value = str(value)
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        found = "missing" if value in (None, "") else f"{brief(value)}, not a name or a whole number"
        raise Rejected("detector", f"{part.key}: {part.text} is {found}")
    return str(value)
