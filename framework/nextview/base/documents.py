"""JSON and TOML from outside the program. Whatever is wrong with one is a `ValueError`."""

import json
import tomllib
from collections.abc import Callable
from typing import Any, TypeVar

MAX_NESTING = 64  # far beyond any real file, and far within what code that walks a value can recurse

_Text = TypeVar("_Text")


def parse_json(text: str | bytes) -> Any:
    return _parsed(json.loads, text)


def parse_toml(text: str) -> dict[str, Any]:
    return dict(_parsed(tomllib.loads, text))


def _parsed(parse: Callable[[_Text], Any], text: _Text) -> Any:
    too_deep = ValueError(f"it is nested more than {MAX_NESTING} deep")
    try:
        value = parse(text)
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        inner = (each for outer in level for each in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [each for each in inner if isinstance(each, (dict, list))]):
            return value
    raise too_deep
