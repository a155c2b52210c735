"""Says in words what a class of settings takes, for `nextview plugins NAME` and the reference pages."""

import json
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

_WORDS = {bool: "true or false", int: "whole number", float: "number", str: "text", Path: "path", type(None): "null"}


@attrs.frozen
class Key:
    name: str  # dotted, within a nested table
    takes: str
    limits: str  # to follow `takes`
    default: str | None  # as it is written in a config; "" if leaving it out has a meaning of its own; None if required
    doc: str


def keys(settings: type, prefix: str = "") -> Iterator[Key]:
    """Each key of an attrs class, with those of the classes within it."""
    hints = typing.get_type_hints(settings)
    for field in attrs.fields(settings):
        given = [each for each in options(hints[field.name]) if each is not type(None)]
        limits = _limits(field.metadata.get("low"), field.metadata.get("high"))
        yield Key(
            prefix + field.name,
            " or ".join(map(words, given)),
            limits,
            default_text(field.default),
            field.metadata.get("doc", ""),
        )
        for table in filter(attrs.has, given):
            yield from keys(table, f"{prefix}{field.name}.")


def options(hint: Any) -> tuple[Any, ...]:
    """The types of a union, or else the one type."""
    return typing.get_args(hint) if typing.get_origin(hint) in (types.UnionType, typing.Union) else (hint,)


def words(hint: Any, table: Callable[[Any], str] = lambda _: "table") -> str:
    """A type, for people who write TOML or JSON. `table` names a mapping or an attrs class."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if len(options(hint)) > 1:
        return " or ".join(words(each, table) for each in arguments)
    if origin is Literal:
        return " or ".join(map(json.dumps, arguments))
    if origin is tuple:
        return f"list ({'' if arguments[-1] is ... else f'{len(arguments)} x '}{words(arguments[0], table)})"
    return table(hint) if origin in (dict, Mapping) or attrs.has(hint) else _WORDS.get(hint, "any value")


def _limits(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f", at most {high:.10g}"
    return f", at least {low:.10g}" if high is None else f", {low:.10g} to {high:.10g}"


def default_text(value: Any) -> str | None:
    """As `Key.default`."""
    if value is attrs.NOTHING:
        return None
    unsaid = value is None or attrs.has(type(value)) or isinstance(value, typing.cast(Any, attrs.Factory))
    return "" if unsaid else json.dumps(value, default=str, ensure_ascii=False)
