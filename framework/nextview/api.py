"""`identify` and `inspect`, for Python callers."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from nextview.core.messages import Decision, InspectionRequest, Request
from nextview.library.store import Library
from nextview.pipeline import loop
from nextview.pipeline.recogniser import Recogniser
from nextview.plugin.method import MethodChoice
from nextview.rig import Rig


def identify(
    library: str | Path | Library | Recogniser,
    source: str | Path | Rig,
    method: str | MethodChoice = "default",
    request: Request | None = None,
    on_view: Callable[[loop.Viewed], object] = lambda _: None,
) -> list[Decision]:
    """Run the loop once, on a recording or on a rig that is not open yet. One decision for each object found.

    For many runs, pass a `Recogniser`, which holds a library and a method ready.
    """
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:  # for an `mqtt` positioner on Windows
        return runner.run(aidentify(library, source, method, request, on_view))


async def aidentify(
    library: str | Path | Library | Recogniser,
    source: str | Path | Rig,
    method: str | MethodChoice = "default",
    request: Request | None = None,
    on_view: Callable[[loop.Viewed], object] = lambda _: None,
) -> list[Decision]:
    """`identify`, from a running event loop."""
    if isinstance(library, str | Path):
        library = Library.open(library)
    async with source if isinstance(source, Rig) else Rig.replaying(source) as rig:
        if isinstance(library, Library):
            library = await asyncio.to_thread(Recogniser, library, method, has_depth=rig.camera.has_depth)
        return await loop.run(rig, loop.InThread(library), request or Request(), on_view)


def inspect(
    library: str | Path | Library | Recogniser,
    source: str | Path | Rig,
    object: str | None = None,
    method: str | MethodChoice = "default",
    request: Request | None = None,
    on_view: Callable[[loop.Viewed], object] = lambda _: None,
    *,
    all_faults: bool = False,
) -> Decision:
    """Check the part on every side. With `object`, any other fails. The rest is as for `identify`."""
    return identify(library, source, method, _terms(object, all_faults, request), on_view)[0]


async def ainspect(
    library: str | Path | Library | Recogniser,
    source: str | Path | Rig,
    object: str | None = None,
    method: str | MethodChoice = "default",
    request: Request | None = None,
    on_view: Callable[[loop.Viewed], object] = lambda _: None,
    *,
    all_faults: bool = False,
) -> Decision:
    """`inspect`, from a running event loop."""
    return (await aidentify(library, source, method, _terms(object, all_faults, request), on_view))[0]


def _terms(name: str | None, all_faults: bool, request: Request | None) -> InspectionRequest:
    if isinstance(request, InspectionRequest):
        name, all_faults = name or request.object, all_faults or request.all_faults
    return InspectionRequest(object=name, all_faults=all_faults).over(request or Request())
