import asyncio
import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextview.api import aidentify
from nextview.base.errors import NextviewError
from nextview.base.logs import progress
from nextview.cli.output import describe, print_json
from nextview.core.messages import Decision, Request
from nextview.library.store import Library
from nextview.pipeline.recogniser import Recogniser
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Registry
from nextview.rig import Rig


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

    A recording that fails gets one line on standard error. The others are still answered, and the exit status is 1.

    Args:
        library: The library's folder.
        recordings: Folders of photos named by table angle, single photos, or RGB-D scenes.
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
    request.check_objects(snapshot.names)

    @functools.cache
    def recogniser(has_depth: bool) -> Recogniser:
        return Recogniser(snapshot, choice, has_depth=has_depth, registry=registry)

    failures: list[Exception] = []

    @contextlib.contextmanager
    def passing_over(recording: Path) -> Iterator[None]:
        try:
            yield
        except (NextviewError, OSError) as error:
            failures.append(error if str(recording) in str(error) else NextviewError(f"{recording}: {error}"))

    async def identify_one(recording: Path) -> list[Decision]:
        rig = None
        with passing_over(recording):
            rig = Rig.replaying(recording, registry)
        if rig:
            ready = recogniser(rig.camera.has_depth)  # a method that cannot start is no fault of one recording
            with passing_over(recording):
                return await aidentify(ready, rig, request=request)
        return []

    with asyncio.Runner() as runner:
        for recording in recordings if sys.stdout.isatty() else progress(recordings, "Identifying"):
            for decision in runner.run(identify_one(recording)):
                print_json(decision) if json else print(describe(decision), flush=True)
    if failures:
        raise ExceptionGroup("some recordings have no answer", failures)
