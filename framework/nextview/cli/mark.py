from pathlib import Path

from nextview.base.errors import NextviewError
from nextview.cli.pictures import picture_folder, save_picture
from nextview.library import marks
from nextview.library.sources import checked_roi
from nextview.library.store import Library, Mark
from nextview.vision.drawing import FAULT, IGNORED, boxed


def mark(
    library: Path,
    name: str,
    /,
    *,
    ignore: tuple[str, ...] = (),
    require: tuple[str, ...] = (),
    clear: bool = False,
    pose: str | None = None,
    draw: Path | None = None,
) -> None:
    """Mark places on an object for inspection, and list its marks.

    A place is ANGLE:LEFT,TOP,RIGHT,BOTTOM: a taught photo, and a box in fractions of it. One photo is enough, since a
    mark turns with the object.

    Args:
        library: The library's folder.
        name: The object.
        ignore: A place that may look any way, such as a date code. May be repeated.
        require: A place that must be as it was first taught, such as a seal. May be repeated.
        clear: Remove the earlier marks.
        pose: The resting pose, for an object that has several.
        draw: A folder that gets a picture of each mark.
    """
    new = [Mark("ignore", *_place(each)) for each in ignore] + [Mark("require", *_place(each)) for each in require]
    folder = picture_folder(draw) if draw else None
    if new or clear:
        marks.mark(library, name, *new, resting_pose=pose, clear=clear)
    snapshot = Library.open(library)
    for entry in marks.samples_of(snapshot, name, pose):
        for each in entry.marks:
            print(f"{each.rule} {each.angle_deg:g}:{','.join(f'{edge:g}' for edge in each.box)}")
            if folder:
                colour = IGNORED if each.rule == "ignore" else FAULT
                picture = boxed(snapshot.photo(entry, each.angle_deg), [(each.box, each.rule)], colour)
                save_picture(folder, entry.name, each.rule, picture)


def _place(text: str) -> tuple[float, tuple[float, float, float, float]]:
    angle, _, box = text.partition(":")
    try:
        return float(angle), checked_roi(box.split(","))
    except (ValueError, NextviewError):
        raise NextviewError(
            f"a place is an angle and a box in fractions of the photo, such as 40:0.4,0.5,0.6,0.55, unlike {text!r:.60}"
        ) from None
