import asyncio
import functools
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextview import loop
from nextview.cli.output import describe, print_json
from nextview.errors import NextviewError
from nextview.library import Library
from nextview.logs import progress
from nextview.method import MethodChoice
from nextview.records import Request
from nextview.registry import Registry
from nextview.rig import Rig
from nextview.search import Recogniser


def identify(
    library: Path,
    /,
    *recordings: Path,
    method: str = "default",
    json: bool = False,
    max_error: float | None = None,
    yaw_tolerance_deg: float | None = None,
    max_views: int | None = None,
    interest: tuple[str, ...] = (),
    likelihood: str | None = None,
    planner: str | None = None,
    changes: Annotated[tuple[str, ...], Parameter(name="--set")] = (),
) -> None:
    """Say what is in recordings, reading only the views that the planner asks for.

    Args:
        library: The library's folder.
        recordings: Folders of photos named by table angle, or RGB-D scenes.
        method: One of the methods that `nextview plugins` lists.
        json: Print each decision as a line of JSON.
        max_error: The accepted chance of a wrong answer.
        yaw_tolerance_deg: Count a yaw that is further out as a wrong answer.
        max_views: Answer after this many views, undecided if need be.
        interest: An object of interest. May be repeated.
        likelihood: Use this likelihood in the method.
        planner: Use this planner in the method.
        changes: Change a setting, as in likelihood.p_c=0.6. May be repeated.
    """
    if not recordings:
        raise NextviewError("name at least one recording after the library")
    request = Request(
        interest=interest or None, max_error=max_error, yaw_tolerance_deg=yaw_tolerance_deg, max_views=max_views
    )
    choice = MethodChoice.parse(method, changes, likelihood=likelihood, planner=planner)
    registry, snapshot = Registry.installed(), Library.open(library)
    registry.method(method)

    @functools.cache
    def recogniser(has_depth: bool) -> Recogniser:
        return Recogniser(snapshot, choice, has_depth=has_depth, registry=registry)

    async def identify_all() -> None:
        for recording in recordings if sys.stdout.isatty() else progress(recordings, "Identifying"):
            async with Rig.replaying(recording, registry) as rig:
                for decision in await loop.run(rig, loop.InThread(recogniser(rig.camera.has_depth)), request):
                    print_json(decision) if json else print(describe(decision), flush=True)

    asyncio.run(identify_all())
