import sys
from pathlib import Path

from nextview.base.errors import NextviewError
from nextview.base.logs import progress
from nextview.cli.output import describe_entry, describe_name, print_json
from nextview.cli.pictures import picture_folder, save_picture
from nextview.library import rebuilding
from nextview.library.store import Library
from nextview.pipeline import samples, teaching
from nextview.pipeline.recogniser import Recogniser
from nextview.vision.drawing import TILE_PX, mask_sheet


def library(
    path: Path,
    /,
    *,
    forget: tuple[str, ...] = (),
    pose: str | None = None,
    rebuild: bool = False,
    faults: bool = False,
    draw: Path | None = None,
    json: bool = False,
) -> None:
    """List a library's objects, or forget some.

    Args:
        path: The library's folder.
        forget: An object to remove. May be repeated.
        pose: With --forget, remove only this resting pose; "" is the one with no name.
        rebuild: Make library.json again from the stored objects, after it was damaged, lost or put back.
        faults: Say how small a fault inspection finds on each object, in place of the list.
        draw: A folder that gets a picture of each object's photos, with what is taken for the object outlined.
        json: Print the list as JSON.
    """
    if pose is not None and not forget:
        raise NextviewError("--pose goes with --forget")
    if faults and json:
        raise NextviewError("--faults does not go with --json; each inspection's decision has smallest_fault_px")
    notes = rebuilding.rebuild(path) if rebuild else []
    snapshot = teaching.forget(path, *forget, resting_pose=pose) if forget else Library.open(path)
    for note in filter(None, (*notes, rebuilding.unlisted(snapshot))):
        print(f"note: {note}", file=sys.stderr)
    if draw:
        _draw_masks(snapshot, picture_folder(draw))
    if faults:
        recogniser = Recogniser(snapshot, ready=False)
        for entry in {(each.name, each.resting_pose): each for each in snapshot.entries if each.photos}.values():
            print(samples.describe_gauge(recogniser, entry), flush=True)
    elif json:
        print_json(
            [
                {"name": e.name, "resting_pose": e.resting_pose, "photos": len(e.photos), "surface": bool(e.surface)}
                | ({"sample": e.sample} if e.sample else {})
                for e in snapshot.entries
            ]
        )
    elif forget:
        print("\n".join(f"forgot {describe_name(name, pose)}" for name in forget))
    else:
        for entry in snapshot.entries:
            print(describe_entry(entry))


def _draw_masks(snapshot: Library, folder: Path) -> None:
    if not any(entry.photos for entry in snapshot.entries):
        raise NextviewError(f"{snapshot.path} has no objects from photos, and so no masks to draw")
    recogniser = Recogniser(snapshot, ready=False)
    if recogniser.damage:
        print(f"note: {recogniser.damage}", file=sys.stderr)
    for entry in progress([entry for entry in recogniser.library.entries if entry.photos], "Drawing"):
        if not (masks := recogniser.masks(entry)):
            raise NextviewError(f"{recogniser.plugins['likelihood']} gives no masks for {entry.name!r}")
        views = {angle: (snapshot.photo(entry, angle, TILE_PX), mask) for angle, mask in masks.items()}
        name = "-".join(filter(None, (entry.name, entry.resting_pose)))
        print(f"drew {save_picture(folder, name, 'masks', mask_sheet(views))}", file=sys.stderr)
