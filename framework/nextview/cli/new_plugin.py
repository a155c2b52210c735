import importlib.metadata
import importlib.util
import re
import sys
import tempfile
from importlib import resources
from pathlib import Path

import jinja2

from nextview.base.errors import NextviewError
from nextview.plugin.registry import Kind, Registry

_MAX_NAME = 40
_EXAMPLES: dict[Kind, tuple[str, str]] = {  # the class in each starter, and what it does
    "camera": ("CardCamera", "A test card, with a sensor's noise."),
    "positioner": ("SteppedTable", "A turntable that is stepped in software."),
    "tracker": ("Foreground", "Whatever differs from the backdrop."),
    "extractor": ("ColourCells", "The colour and the edges of each cell."),
    "matcher": ("Similarity", "Keypoints that agree on a shift, a turn and a scale."),
    "likelihood": ("KeypointCounts", "Counts the keypoints that match each taught photo."),
    "planner": ("Spread", "The view furthest from those taken, for its cost."),
    "refiner": ("Parabola", "The top of a parabola through the belief's peak."),
    "inspector": ("StrayColours", "Colours that the taught photos do not have near that place."),
}


def new_plugin(name: str, /, *, kind: Kind) -> None:
    """Write a working plugin package, with its tests, into ./NAME.

    Args:
        name: The name of the plugin, of its package and of its folder.
        kind: What it extends.
    """
    if len(name) > _MAX_NAME or not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name, re.ASCII):
        raise NextviewError(
            f"a name may have up to {_MAX_NAME} ASCII letters and digits, with - _ or . between them, "
            f"as in my-{kind}; not {name!r:.60}"
        )
    folder, registry = Path(name), Registry.installed()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NextviewError(f"./{name} exists; choose another name, or move it away")
    # The prefix keeps a plugin called `random` or `3d` from becoming a module that hides another or cannot be imported.
    module = "nextview_" + re.sub(r"[-_.]+", "_", name).lower().removeprefix("nextview_")
    written_before = any(entry.module == module for entry in importlib.metadata.entry_points(group="nextview"))
    if not written_before and (any(importlib.metadata.distributions(name=name)) or importlib.util.find_spec(module)):
        raise NextviewError(f"a package called {name} would replace one that is installed; choose another name")
    rivals = [item.package for item in registry.items if (item.kind, item.name) == (kind, name) != (kind, item.package)]
    called = f"{name}:{name}" if rivals else name
    if rivals:
        print(f"nextview: {rivals[0]} has a {kind} {name!r} too, so yours must be called {called}", file=sys.stderr)

    with tempfile.TemporaryDirectory(dir=".", prefix=".new-plugin-") as scratch:  # the package is whole or absent
        for file, text in _files(name, called, module, kind).items():
            path = Path(scratch, name, file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        Path(scratch, name).replace(folder)
    print(f"Wrote ./{name}. The {kind} is in {folder / 'src' / module / kind}.py. Next:")
    print(f'  pip install -e "./{name}[test]"', f"  pytest {name}", f"  nextview plugins {called}", sep="\n")


def _files(name: str, called: str, module: str, kind: Kind) -> dict[str, str]:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("nextview", "starters"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    example, summary = _EXAMPLES[kind]

    def render(template: str) -> str:
        return templates.get_template(f"{template}.j2").render(
            name=name, called=called, module=module, kind=kind, example=example, summary=summary
        )

    return {
        "pyproject.toml": render("pyproject.toml"),
        "README.md": render("README.md"),
        f"src/{module}/__init__.py": render("registration.py"),
        f"src/{module}/{kind}.py": (resources.files("nextview.starters") / f"{kind}.py").read_text("utf-8"),
        f"src/{module}/py.typed": "",
        f"tests/test_{module}.py": render("tests.py"),
    }
