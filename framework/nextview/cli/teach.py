import sys
from pathlib import Path
from typing import Literal

from nextview import teaching
from nextview.cli.output import describe_sources


def teach(
    library: Path,
    /,
    *paths: Path,
    name: str | None = None,
    pose: str | None = None,
    reference_yaw_deg: float = 0.0,
    units: Literal["m", "cm", "mm", "in"] | None = None,
    replace: bool = False,
) -> None:
    """Add objects to a library: all of them, or on any error none.

    Args:
        library: The library's folder; made if it is absent.
        paths: An object's folder of photos, a folder of such folders, or a folder of NAME__ANGLE photos.
        name: The name for a single object, in place of its folder's.
        pose: The name of a resting pose, for an object that can lie in several ways.
        reference_yaw_deg: The table angle whose photo becomes the object's yaw 0.
        units: The unit of length in meshes and clouds, where their size does not tell it.
        replace: Overwrite objects that the library already has.
    """
    taught = teaching.teach(
        library, *paths, name=name, resting_pose=pose, reference_yaw_deg=reference_yaw_deg, units=units, replace=replace
    )
    for entry in taught.entries:
        print(f"taught {entry.name}: {describe_sources(entry)}")
    for advice in taught.advice:
        print(f"note: {advice.text}", file=sys.stderr)
