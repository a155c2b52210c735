import asyncio
import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextview.base.errors import NextviewError
from nextview.base.logs import progress
from nextview.base.settings import structure
from nextview.cli.output import describe, print_json
from nextview.cli.pictures import picture_folder, save_picture
from nextview.core.contracts import Drawing
from nextview.core.messages import Decision, Request, normal_name
from nextview.library.store import Library
from nextview.pipeline import loop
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
    expect: tuple[str, ...] = (),
    box: str | None = None,
    likelihood: str | None = None,
    planner: str | None = None,
    draw: Path | None = None,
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
        expect: NAME or NAME:COUNT. Only the objects that are named so are here. May be repeated.
        box: For depth, search only within X0,Y0,Z0,X1,Y1,Z1 of the world, in metres, as in --box=-0.2,-0.2,0,0.2,0.2,1.
        likelihood: Use this likelihood in the method.
        planner: Use this planner in the method.
        draw: Write a picture of the evidence in each view into this folder. No file there is overwritten.
        changes: Change a setting, as in likelihood.p_c=0.6. May be repeated.
    """
    if not recordings:
        raise NextviewError("name at least one recording after the library")
    choice = MethodChoice.parse(method, changes, likelihood=likelihood, planner=planner)
    registry, snapshot = Registry.installed(), Library.open(library)
    registry.method(method)
    request = structure(
        Request,
        {
            "interest": interest or None,
            "max_error": max_error,
            "yaw_tolerance_deg": yaw_tolerance_deg,
            "max_views": max_views,
            "expect": dict(_expected(each, snapshot.names) for each in expect) or None,
            "box_m": None if box is None else _box(box),
        },
    )
    request.check_objects(snapshot.names)
    folder = picture_folder(draw) if draw else None

    @functools.cache
    def recogniser(has_depth: bool) -> Recogniser:
        built = Recogniser(snapshot, choice, has_depth=has_depth, registry=registry)
        if draw and not any(isinstance(each.likelihood, Drawing) for each in built.variants):
            raise NextviewError(f"{built.plugins['likelihood']} cannot draw; leave out --draw, or use another method")
        return built

    failures: list[Exception] = []

    @contextlib.contextmanager
    def passing_over(recording: Path) -> Iterator[None]:
        try:
            yield
        except (NextviewError, OSError) as error:
            failures.append(error if str(recording) in str(error) else NextviewError(f"{recording}: {error}"))

    async def identify_one(recording: Path) -> None:
        rig, reasons = None, dict[int, str]()
        with passing_over(recording):
            rig = Rig.replaying(recording, registry)
        if not rig:
            return
        # A method that cannot start is no fault of one recording.
        perception, decisions = loop.InThread(recogniser(rig.camera.has_depth)), list[Decision]()

        def note(viewed: loop.Viewed) -> None:
            reasons.update({each.track: each.why for each in viewed.beliefs})

        with passing_over(recording):
            async with rig:
                decisions = await loop.run(rig, perception, request, note)
        for decision in decisions:
            print_json(decision) if json else print(describe(decision, reasons.get(decision.track)), flush=True)
        if folder and decisions:
            with passing_over(recording):
                for number, picture in enumerate(await perception.draw(), 1):
                    save_picture(folder, rig.name, f"view-{number:02}", picture)

    with asyncio.Runner() as runner:
        for recording in recordings if sys.stdout.isatty() else progress(recordings, "Identifying"):
            runner.run(identify_one(recording))
    if failures:
        raise ExceptionGroup("some recordings have no answer", failures)


def _expected(text: str, names: tuple[str, ...]) -> tuple[str, int | None]:
    """A name may itself hold a colon."""
    name, _, count = text.rpartition(":")
    return (name, int(count)) if name and count.isdecimal() and normal_name(text) not in names else (text, None)


def _box(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        if len(corners := [float(each) for each in text.split(",")]) == 6:
            return corners
    raise NextviewError(f"--box needs six numbers with commas between them, not {text[:60]!r}")
