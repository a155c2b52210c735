import json
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from nextview.base.errors import NextviewError
from nextview.config import Config, RigFile
from nextview.plugin.describing import default_text
from nextview.plugin.registry import Kind, Registry


def init(
    config: Path = Path("rig.toml"),
    /,
    *,
    camera: str | None = None,
    positioner: str | None = None,
    library: str = "library",
    force: bool = False,
) -> None:
    """Write a commented config, and an empty library beside it.

    Args:
        config: The file to write.
        camera: A camera that `nextview plugins` lists. Left out, a USB camera.
        positioner: A positioner that it lists. Left out, you turn a real camera's table by hand.
        library: The library's folder, relative to the config.
        force: Overwrite the file if it exists.
    """
    config, registry = config.expanduser(), Registry.installed()
    config = config / "rig.toml" if config.is_dir() else config
    if config.exists() and not force:
        raise NextviewError(f"{config} exists; name another file, or overwrite it with --force")
    name = re.sub(r"[^\w.-]+", "-", config.stem).strip(".-")[:64] or "rig"
    lines = ["# A nextview rig. Paths are relative to this file. A line that starts with # shows a default.", ""]
    lines += _keys(Config, {"rig": name, "library": library, "method": "default"})
    camera = camera or registry.in_role("usual-camera").name
    drivers: dict[Kind, str | None] = {"camera": camera, "positioner": positioner}
    if positioner is None and "own-positioner" not in registry.plugin("camera", camera).roles:
        drivers["positioner"] = registry.in_role("by-hand").name
    for kind, driver in drivers.items():
        if driver:
            plugin = registry.plugin(kind, driver)
            lines += ["", f"[{kind}]", f"driver = {_toml(driver)}  # {plugin.summary}"]
            lines += [*_keys(plugin.settings_class(), {}), *_tables(plugin.settings_class(), f"{kind}.")]
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text("\n".join([*lines, *_tables(Config, "")]) + "\n", "utf-8")
    RigFile.load(config, registry).config.library.mkdir(parents=True, exist_ok=True)
    print(f"wrote {config}; edit it, and check the rig with: nextview doctor {config}")


def _table_class(hint: Any) -> type | None:
    return next((each for each in (hint, *typing.get_args(hint)) if isinstance(each, type) and attrs.has(each)), None)


def _keys(settings: type, given: dict[str, str], live: bool = True) -> Iterator[str]:
    """A settings class's plain keys, commented out unless they are given or required."""
    hints = typing.get_type_hints(settings)
    for field in attrs.fields(settings):
        hint, doc = hints[field.name], field.metadata.get("doc", "")
        if _table_class(hint) or "Mapping" in str(hint):
            continue
        required = field.default is attrs.NOTHING
        if field.name in given or required:
            line = f"{field.name} = {_toml(given.get(field.name, field.name if hint in (str, Path) else 0))}"
            yield f"{'' if live else '# '}{line}  # {doc}"
        else:
            yield f"# {field.name} = {default_text(field.default) or '...'}  # {doc}"


def _tables(settings: type, prefix: str) -> Iterator[str]:
    hints = typing.get_type_hints(settings)
    for field in attrs.fields(settings):
        if table := _table_class(hints[field.name]):
            live = field.default is not None  # an optional table has effect just by being there
            yield from ("", f"{'' if live else '# '}[{prefix}{field.name}]  # {field.metadata.get('doc', '')}")
            yield from _keys(table, {}, live)


def _toml(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)
