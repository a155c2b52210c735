"""Turns a method's name, and a user's changes to it, into plugins with validated settings."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from nextview.base.documents import parse_toml
from nextview.base.errors import NextviewError
from nextview.base.settings import unknown_name
from nextview.plugin.registry import Kind, Method, Plugin, Registry

PARTS: tuple[Kind, ...] = ("tracker", "likelihood", "planner", "refiner", "matcher", "inspector")
SENSORS = "colour", "depth"
_BRING_A_MATCHER: tuple[Kind, ...] = ("likelihood", "tracker")


@attrs.frozen
class MethodChoice:
    """A method, with changes laid out as in a config.

    {"planner": {"name": "sweep"}} swaps a part, {"likelihood": {"p_c": 0.6}} changes a setting, and
    {"extractor": {"sift": {...}}} changes an extractor's settings.
    """

    name: str = "default"
    changes: Mapping[str, Mapping[str, Any]] = attrs.Factory(dict)
    folder: Path = Path()  # what paths among the changes are relative to

    @classmethod
    def parse(cls, name: str, assignments: Iterable[str] = (), **parts: str | None) -> "MethodChoice":
        """From the command line: `parts` such as planner="sweep", and assignments such as "likelihood.p_c=0.6"."""
        swaps = [f"{kind}.name={json.dumps(part)}" for kind, part in parts.items() if part]
        changes = parse_assignments([*swaps, *assignments])
        for kind, table in changes.items():
            tables = table.values() if kind == "extractor" and isinstance(table, dict) else [table]
            if not all(isinstance(each, dict) for each in tables):
                raise NextviewError(f"a change to {kind} should read PART.KEY=VALUE or extractor.NAME.KEY=VALUE")
        return cls(name, changes)

    def by_sensor(self, registry: Registry) -> dict[str, "MethodChoice"]:
        """For a library that needs both variants: a choice for each, with the settings that its own parts take.

        There are none if the method has one variant, or if a swapped part that sees the scene ties it to one.
        """
        names = {kind: {"name": table["name"]} for kind in PARTS if "name" in (table := self.changes.get(kind, {}))}
        if names.keys() - {"planner", "inspector"} or any(
            registry.method(self.name, each).sensor != each for each in SENSORS
        ):
            return {}
        takes = {
            sensor: {
                (kind, key)
                for kind, name in (
                    parts_of(registry.method(self.name, sensor), registry)
                    | {k: str(v["name"]) for k, v in names.items()}
                ).items()
                for key in attrs.fields_dict(registry.plugin(kind, name).settings_class())
            }
            for sensor in SENSORS
        }

        def own(sensor: str) -> "MethodChoice":
            foreign = set.union(*takes.values()) - takes[sensor]
            changes = {
                kind: {key: value for key, value in table.items() if (kind, key) not in foreign}
                for kind, table in self.changes.items()
            }
            return attrs.evolve(self, changes=changes)

        return {sensor: own(sensor) for sensor in SENSORS}

    def resolve(self, registry: Registry, sensor: str = "colour") -> tuple[Method, dict[Kind, tuple[Plugin, Any]]]:
        """The method, and each of its parts with its settings. Builds nothing, so it serves as a quick check."""
        method = registry.method(self.name, sensor)
        for kind in self.changes:
            if kind not in (*PARTS, "extractor"):
                raise unknown_name("part of a method", kind, (*PARTS, "extractor"))
        for name, values in self.changes.get("extractor", {}).items():
            registry.plugin("extractor", name).configure(values, self.folder, f"extractor.{name}")
        parts: dict[Kind, tuple[Plugin, Any]] = {}
        for kind in PARTS:
            values = dict(self.changes.get(kind, {}))
            own = getattr(method, kind)
            if kind == "matcher":
                own = own or next(filter(None, (parts[each][0].matcher for each in _BRING_A_MATCHER)), None)
            name = values.pop("name", own)
            if name is not None:
                plugin = registry.plugin(kind, str(name))
                preset = method.settings.get(kind, {}) if name == own else {}
                parts[kind] = plugin, plugin.configure({**preset, **values}, self.folder)
            elif values:
                raise NextviewError(f"method {method.name!r} has no {kind}; choose one with {kind}.name")
        return method, parts


def parts_of(method: Method, registry: Registry) -> dict[Kind, str]:
    """The name of each part that a method has, with the matcher that its likelihood or its tracker brings."""
    names = {kind: getattr(method, kind) for kind in PARTS}
    brought = (registry.plugin(kind, names[kind]).matcher for kind in _BRING_A_MATCHER)
    names["matcher"] = method.matcher or next(filter(None, brought), None)
    return {kind: name for kind, name in names.items() if name}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Nested tables, from dotted KEY=VALUE as typed on the command line. A later one overrides an earlier."""
    tables: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        *steps, last = key.strip().split(".")
        if not equals:
            raise NextviewError(f"{assignment!r} should read KEY=VALUE")
        table = tables
        for step in steps:
            if not isinstance(table := table.setdefault(step, {}), dict):
                raise NextviewError(f"{assignment!r} takes {step} for a table, but it was given a value")
        table[last] = _value(text)
    return tables


def _value(text: str) -> Any:
    """TOML, or else plain text."""
    try:
        return parse_toml(f"value = {text}")["value"]
    except ValueError:
        return text.strip()
