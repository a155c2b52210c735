import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from nextview.base.errors import NextviewError
from nextview.base.parallel import workers
from nextview.cli.output import describe_entry
from nextview.library.sources import Source, checked_roi
from nextview.pipeline import teaching


def teach(
    library: Path,
    /,
    *paths: Path,
    rig: Path | None = None,
    name: str | None = None,
    pose: str | None = None,
    reference_yaw_deg: float = 0.0,
    units: Literal["m", "cm", "mm", "in"] | None = None,
    replace: bool = False,
    add: bool = False,
    roi: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Add objects to a library: all of them, or on any error none.

    Args:
        library: The library's folder; made if it is absent.
        paths: An object's folder of photos, a video of its spin, a mesh, or a folder of those or of NAME__ANGLE photos.
        rig: A rig's config. The object on its table is spun and photographed, in place of any paths. A simulated
            rig needs no --name, and then teaches all its objects.
        name: The name for a single object, in place of its folder's.
        pose: The name of a resting pose, for an object that can lie in several ways.
        reference_yaw_deg: The table angle whose photo becomes the object's yaw 0. With --rig, it counts from the
            side that faces the camera at the start.
        units: The unit of length in meshes and clouds, where their size does not tell it.
        replace: Overwrite objects that the library already has.
        add: Take each path (a spin, a video or one photo) as one more good sample of --name, which may be new.
        roi: The part of the photos that the object stays in, as LEFT,TOP,RIGHT,BOTTOM in fractions of the frame.
        jobs: How many local processes to use. Left out, one for each core.
        scheduler: The address of a Dask scheduler, whose workers see the same files, to use in their place.
    """
    if scheduler:  # its workers have other working folders
        library, paths = library.expanduser().absolute(), tuple(path.expanduser().absolute() for path in paths)
    edges = None if roi is None else checked_roi(roi.split(","))
    sources: Sequence[Path | Source] = paths
    if rig and paths:
        raise NextviewError("give either paths or --rig, not both")
    if rig:
        from nextview.cli.spinning import from_rig

        sources, start_deg = from_rig(rig, library, name, pose, replace or add)
        reference_yaw_deg += start_deg
    with workers(scheduler, jobs):
        taught = teaching.teach(
            library,
            *sources,
            name=name,
            resting_pose=pose,
            reference_yaw_deg=reference_yaw_deg,
            units=units,
            replace=replace,
            roi=edges,
            add=add,
        )
    for entry in taught.entries:
        print(f"taught {describe_entry(entry)}")
    for advice in taught.advice:
        print(f"note: {advice.text}", file=sys.stderr)
