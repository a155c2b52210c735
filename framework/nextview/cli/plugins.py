import sys

from nextview.cli.output import print_json
from nextview.registry import KINDS, Registry


def plugins(*, json: bool = False) -> None:
    """List the installed plugins, drivers and methods, without importing any device's SDK.

    Args:
        json: Print a list of {"kind", "name", "package", "summary"}.
    """
    registry = Registry.installed()
    items = sorted(registry.items, key=lambda item: ((*KINDS, "method").index(item.kind), item.name))
    if json:
        print_json([{"kind": i.kind, "name": i.name, "package": i.package, "summary": i.summary} for i in items])
    else:
        for item in items:
            print(f"{item.kind:11} {item.name:16} {item.package:12} {item.summary}")
    for fault in registry.faults:
        print(f"nextview: {fault}", file=sys.stderr)
