import contextlib
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextview.base.errors import NextviewError
from nextview.base.settings import structure
from nextview.cli.answering import answer
from nextview.core.messages import Request, normal_name
from nextview.library.store import Library
from nextview.plugin.method import MethodChoice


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
    choice = MethodChoice.parse(method, changes, likelihood=likelihood, planner=planner)
    snapshot = Library.open(library)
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
    answer(snapshot, recordings, choice, request, json=json, draw=draw)


def _expected(text: str, names: tuple[str, ...]) -> tuple[str, int | None]:
    """A name may itself hold a colon."""
    name, _, count = text.rpartition(":")
    return (name, int(count)) if name and count.isdecimal() and normal_name(text) not in names else (text, None)


def _box(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        if len(corners := [float(each) for each in text.split(",")]) == 6:
            return corners
    raise NextviewError(f"--box needs six numbers with commas between them, not {text[:60]!r}")
