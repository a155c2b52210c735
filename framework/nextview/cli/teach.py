import sys
from pathlib import Path
from typing import Literal

from nextview import teaching
from nextview.cli.output import describe_name, describe_sources
from nextview.config import RigFile
from nextview.daemon.keyboard import Keyboard
from nextview.daemon.session import opened, to_the_end
from nextview.errors import NextviewError
from nextview.library import Library
from nextview.logs import progress_bar
from nextview.parallel import workers
from nextview.rig import Simulated
from nextview.rig.spin import Spin, check_untaught, spin
from nextview.sources import Source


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
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Add objects to a library: all of them, or on any error none.

    Args:
        library: The library's folder; made if it is absent.
        paths: An object's folder of photos, a mesh, a folder of either, or a folder of NAME__ANGLE photos.
        rig: A rig's config. The object on its table is spun and photographed, in place of any paths. A simulated
            rig needs no --name, and then teaches all its objects.
        name: The name for a single object, in place of its folder's.
        pose: The name of a resting pose, for an object that can lie in several ways.
        reference_yaw_deg: The table angle whose photo becomes the object's yaw 0. With --rig, it counts from the
            side that faces the camera at the start.
        units: The unit of length in meshes and clouds, where their size does not tell it.
        replace: Overwrite objects that the library already has.
        jobs: How many local processes to use. Left out, one for each core.
        scheduler: The address of a Dask scheduler, whose workers see the same files, to use in their place.
    """
    if scheduler:  # its workers have other working folders
        library, paths = library.expanduser().absolute(), tuple(path.expanduser().absolute() for path in paths)
    sources: tuple[Path | Source, ...] = paths
    if rig and paths:
        raise NextviewError("give either paths or --rig, not both")
    if rig and name is None:
        camera = RigFile.load(rig).rig().camera
        if not isinstance(camera, Simulated):
            raise NextviewError("--rig needs --name")
        sources = tuple(camera.lessons())
    elif rig and name is not None:
        check_untaught(Library.open(library, missing_ok=True), name, pose, replace, "--replace")
        spun = _spun(rig, name)
        sources, reference_yaw_deg = (spun.source,), spun.start_deg + reference_yaw_deg
        for note in spun.notes:
            print(f"note: {note}", file=sys.stderr)
    with workers(scheduler, jobs):
        taught = teaching.teach(
            library,
            *sources,
            name=name,
            resting_pose=pose,
            reference_yaw_deg=reference_yaw_deg,
            units=units,
            replace=replace,
        )
    for entry in taught.entries:
        print(f"taught {describe_name(entry.name, entry.resting_pose)}: {describe_sources(entry)}")
    for advice in taught.advice:
        print(f"note: {advice.text}", file=sys.stderr)


def _spun(config: Path, name: str) -> Spin:
    file = RigFile.load(config)

    async def turn() -> Spin:
        rig = file.rig(Keyboard().ask)
        async with opened(file, rig):
            with progress_bar("Spinning") as show:
                return await spin(rig, name, lambda _, share: show(share))

    return to_the_end(turn())
