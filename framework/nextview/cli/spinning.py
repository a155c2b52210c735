"""`teach --rig`. It is apart because a rig's imports take half a second, which teaching from files need not wait."""

import sys
from pathlib import Path

from nextview.base.errors import NextviewError
from nextview.base.logs import progress_bar
from nextview.config import RigFile
from nextview.daemon.keyboard import Keyboard
from nextview.daemon.session import opened, to_the_end
from nextview.library.sources import Source
from nextview.library.store import Library
from nextview.rig import Simulated
from nextview.rig.spin import Spin, check_untaught, spin


def from_rig(
    config: Path, library: Path, name: str | None, pose: str | None, replace: bool
) -> tuple[list[Source], float]:
    """What to teach, and the table angle at which it showed its first side."""
    file = RigFile.load(config)
    if name is None:
        camera = file.rig().camera
        if not isinstance(camera, Simulated):
            raise NextviewError("--rig needs --name")
        return camera.lessons(), 0.0
    check_untaught(Library.open(library, missing_ok=True), name, pose, replace, "--replace")
    spun = to_the_end(_turn(file, name))
    for note in spun.notes:
        print(f"note: {note}", file=sys.stderr)
    return [spun.source], spun.start_deg


async def _turn(file: RigFile, name: str) -> Spin:
    rig = file.rig(Keyboard().ask)
    hints = [rig.hint]

    def tell() -> None:
        if rig.hint != hints[-1]:
            hints.append(rig.hint)
            print(rig.hint or "That is enough turning.", file=sys.stderr, flush=True)

    rig.on_change = tell
    async with opened(file, rig):
        with progress_bar("Spinning") as show:
            return await spin(rig, name, lambda _, share: show(share))
