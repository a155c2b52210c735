"""Settings are declared once, on attrs classes. This module validates users' values against them."""

import difflib
import math
import types
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs

from nextview.base.errors import NextviewError

T = TypeVar("T")

_WORDS: dict[Any, str] = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def setting(default: Any = attrs.NOTHING, *, doc: str, low: float | None = None, high: float | None = None) -> Any:
    """Declare one setting: its default (none makes it required), its meaning, and its inclusive limits."""

    def within_limits(_: object, field: "attrs.Attribute[Any]", value: Any) -> None:
        if value is not None and low is not None and not value >= low:
            raise NextviewError(f"{field.name} must be at least {low:g}, not {value:g}")
        if value is not None and high is not None and not value <= high:
            raise NextviewError(f"{field.name} must be at most {high:g}, not {value:g}")

    return attrs.field(default=default, metadata={"doc": doc, "low": low, "high": high}, validator=within_limits)


@attrs.frozen
class NoSettings:
    """For a plugin with nothing to set."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> NextviewError:
    """The error for a misspelt name, which suggests the right one."""
    choices = sorted(known)
    if close := difflib.get_close_matches(name, choices, n=1):
        return NextviewError(f"unknown {what} {name!r}; did you mean {close[0]!r}?")
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return NextviewError(f"unknown {what} {name!r}; " + (f"choose from {listed}" if choices else "there are none"))


def structure(cls: type[T], values: object, where: str = "", folder: Path = Path()) -> T:
    """Build a settings class from TOML or JSON values. Nothing is coerced, and paths are relative to `folder`.

    `where` is the table's dotted name, for messages.
    """
    if not isinstance(values, Mapping):
        raise NextviewError(f"{where or 'the value'} must be a table of keys and values, not {values!r:.40}")
    prefix = f"{where}." if where else ""
    fields = attrs.fields_dict(typing.cast(Any, cls))
    for key in values:
        if key not in fields:
            raise unknown_name("key", f"{prefix}{key}"[:80], (prefix + name for name in fields))
    for name, field in fields.items():
        if field.default is attrs.NOTHING and name not in values:
            raise NextviewError(f"{prefix}{name} is missing: {field.metadata.get('doc', 'it has no default')}")
    hints = typing.get_type_hints(cls)
    checked = {key: _value(hints[key], value, prefix + key, folder) for key, value in values.items()}
    try:
        return cls(**checked)
    except NextviewError as error:
        named = str(error).split(" ", 1)[0] in fields
        raise NextviewError(f"{prefix}{error}" if named or not where else f"{where}: {error}") from None


def _value(kind: Any, value: Any, where: str, folder: Path) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return value
    if origin in (types.UnionType, typing.Union):
        if value is None and type(None) in arguments:
            return None
        *others, last = (option for option in arguments if option is not type(None))
        return _value(next((option for option in others if type(value) is option), last), value, where, folder)
    if attrs.has(kind):
        return structure(kind, value, where, folder)
    if origin is Literal:
        if value in arguments:
            return value
        wanted = "one of " + ", ".join(map(repr, arguments))
    elif origin is tuple:
        kinds = arguments[:1] * len(value) if arguments[-1] is ... and isinstance(value, list | tuple) else arguments
        if isinstance(value, list | tuple) and len(value) == len(kinds):
            return tuple(_value(each, item, where, folder) for each, item in zip(kinds, value, strict=True))
        wanted = "a list" if arguments[-1] is ... else f"a list of {len(arguments)}"
    elif origin in (dict, Mapping):
        if isinstance(value, Mapping):
            return {key: _value(arguments[1], item, f"{where}.{key:.80}", folder) for key, item in value.items()}
        wanted = "a table"
    elif kind is Path and isinstance(value, str | Path):
        return folder / Path(value).expanduser()
    elif kind is float and type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value):
        return float(value)
    elif kind is int and type(value) is float and value.is_integer():  # as JSON Schema has it, 6.0 is an integer
        return int(value)
    elif kind is not float and type(value) is kind:
        return value
    else:
        wanted = _WORDS[kind]
    raise NextviewError(f"{where} must be {wanted}, not {value!r:.40}")
