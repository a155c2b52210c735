"""Runs the loop on recordings, for `identify` and `inspect`."""

import asyncio
import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from nextview.base.errors import NextviewError
from nextview.base.logs import progress
from nextview.cli.output import describe, print_json
from nextview.cli.pictures import picture_folder, save_picture
from nextview.core.contracts import Drawing
from nextview.core.messages import Decision, InspectionRequest, Request
from nextview.library.store import Library
from nextview.pipeline import loop
from nextview.pipeline.recogniser import Recogniser
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Registry
from nextview.rig import Rig


def answer(
    snapshot: Library, recordings: Sequence[Path], choice: MethodChoice, request: Request, json: bool, draw: Path | None
) -> None:
    """Print each decision. A recording that fails is passed over, and all the errors are raised at the end."""
    if not recordings:
        raise NextviewError("name at least one recording after the library")
    registry, inspecting = Registry.installed(), isinstance(request, InspectionRequest)
    registry.method(choice.name)
    request.check_objects(snapshot.names)
    folder = picture_folder(draw) if draw else None

    @functools.cache
    def recogniser(has_depth: bool) -> Recogniser:
        built = Recogniser(snapshot, choice, has_depth=has_depth, registry=registry)
        if draw and not inspecting and not any(isinstance(each.likelihood, Drawing) for each in built.variants):
            raise NextviewError(f"{built.plugins['likelihood']} cannot draw; leave out --draw, or use another method")
        return built

    failures: list[Exception] = []

    @contextlib.contextmanager
    def passing_over(recording: Path) -> Iterator[None]:
        try:
            yield
        except (NextviewError, OSError) as error:
            failures.append(error if str(recording) in str(error) else NextviewError(f"{recording}: {error}"))

    async def answer_one(recording: Path) -> None:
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

    doing = "Inspecting" if inspecting else "Identifying"
    with asyncio.Runner() as runner:
        for recording in recordings if sys.stdout.isatty() else progress(recordings, doing):
            runner.run(answer_one(recording))
    if failures:
        raise ExceptionGroup("some recordings have no answer", failures)
