from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextview.base.settings import structure
from nextview.cli.answering import answer
from nextview.core.messages import InspectionRequest
from nextview.library.store import Library
from nextview.plugin.method import MethodChoice


def inspect(
    library: Path,
    /,
    *recordings: Path,
    object: str | None = None,
    json: bool = False,
    all_faults: bool = False,
    draw: Path | None = None,
    method: str = "default",
    max_views: int | None = None,
    inspector: str | None = None,
    changes: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
) -> None:
    """Say whether each recording shows a good part: pass, fail or unsure.

    The exit status is 1 only if a recording could not be inspected, and not for a part that fails.

    Args:
        library: The library's folder.
        recordings: Folders of photos named by table angle, videos, or single photos.
        object: The object that each must show. Left out, any that is taught.
        json: Print each decision as a line of JSON.
        all_faults: Go on after the first sure fault.
        draw: Write each view into this folder, with its findings boxed beside the taught view.
        method: One of the methods that `nextview plugins` lists.
        max_views: Answer after this many views, unsure if need be.
        inspector: Use this inspector in the method.
        changes: Change a setting, as in inspector.size_tolerance=0.02. May be repeated.
    """
    request = structure(InspectionRequest, {"object": object, "all_faults": all_faults, "max_views": max_views})
    choice = MethodChoice.parse(method, changes, inspector=inspector)
    answer(Library.open(library), recordings, choice, request, json=json, draw=draw)
