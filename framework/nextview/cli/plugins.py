import sys

from nextview.cli.output import print_json
from nextview.plugin import describing
from nextview.plugin.method import parts_of
from nextview.plugin.registry import KINDS, Method, Plugin, Registry


def plugins(name: str | None = None, /, *, json: bool = False) -> None:
    """List the installed plugins, drivers and methods, without importing any device's SDK.

    Args:
        name: Show this plugin's settings, or this method's parts. PACKAGE:NAME picks one package's.
        json: Print a list of {"kind", "name", "package", "summary"}; with a name, "settings" or "parts" too.
    """
    registry = Registry.installed()
    found = registry.items if name is None else registry.named(name)
    items = sorted(found, key=lambda item: ((*KINDS, "method").index(item.kind), item.name, item.package))
    rows = [{"kind": item.kind, "name": item.name, "package": item.package, "summary": item.summary} for item in items]
    if name is None and json:
        print_json(rows)
    elif name is None:
        _print_table([list(row.values()) for row in rows])
    elif json:
        print_json([row | _details(item, registry) for row, item in zip(rows, items, strict=True)])
    else:
        for item in items:
            _explain(item, registry)
    for problem in (*registry.faults, *registry.clashes):
        print(f"nextview: {problem}", file=sys.stderr)


def _details(item: Plugin | Method, registry: Registry) -> dict[str, object]:
    if isinstance(item, Method):
        parts = {kind: {"name": part, **item.settings.get(kind, {})} for kind, part in parts_of(item, registry).items()}
        return {"sensor": item.sensor, "max_error": item.max_error, "parts": parts}
    return {"settings": _keys(item)}


def _keys(plugin: Plugin) -> list[describing.Key]:
    """Imports the plugin, so that one that is broken says why."""
    plugin.load()
    return list(describing.keys(plugin.settings_class()))


def _explain(item: Plugin | Method, registry: Registry) -> None:
    if isinstance(item, Method):
        rows = [["sensor", item.sensor], ["max_error", f"{item.max_error:g}"]]
        for kind, part in parts_of(item, registry).items():
            preset = (f"{key} = {value!r}" for key, value in item.settings.get(kind, {}).items())
            rows.append([kind, ", ".join([part, *preset])])
    else:
        rows = [
            [
                key.name + (f" = {key.default}" if key.default else " (required)" * (key.default is None)),
                f"{key.doc} [{key.takes}{key.limits}]",
            ]
            for key in _keys(item)
        ]
    print(f"{item.kind} {item.name} (from {item.package}): {item.summary}")
    _print_table([["", *row] for row in rows or [["It has no settings."]]])


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
