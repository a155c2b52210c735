from pathlib import Path

import attrs
import numpy as np

from nextview.base.errors import NextviewError
from nextview.calibrating import hand_eye as arm
from nextview.calibrating import turntable
from nextview.calibrating.board import SQUARE_MM, Board
from nextview.config import RigFile
from nextview.daemon.keyboard import Keyboard
from nextview.daemon.session import opened, to_the_end
from nextview.rig import Calibration, Rig, Sweeping


def calibrate(
    config: Path | None = None, /, *, board: Path | None = None, square_mm: float = SQUARE_MM, hand_eye: bool = False
) -> None:
    """Measure a rig: the empty table, the settling, the direction, scale and axis, and the camera's delay and blur.

    Args:
        config: The rig's TOML file.
        board: Only write the printable board to this PDF or PNG file.
        square_mm: The side of the board's squares, as printed.
        hand_eye: For an arm: find the camera on the flange.
    """
    if board:
        Board(square_mm).save(board.expanduser())
        print(f"wrote {board}; print it at 100%, and check that a square measures {square_mm:g} mm")
    elif config:
        to_the_end(_calibrate(RigFile.load(config), Board(square_mm), hand_eye))
    else:
        raise NextviewError("name the rig's config, or write the board with --board board.pdf")


def _views(file: RigFile, found: Calibration, rig: Rig) -> str:
    table = rig.positioner.motion if isinstance(rig.positioner, Sweeping) else None
    assert found.shutter and table
    settle_s = (file.config.positioner or {}).get("settle_s", found.settle_s)
    if motion := found.shutter.allows(attrs.evolve(table, settle_s=settle_s)):
        return f"on the move, at {motion.sweep_deg_s:.0f} degrees a second" if file.config.on_the_move else "from rest"
    return "from rest, since frames in passing would blur or stray; for a shorter exposure, add light"


async def _calibrate(file: RigFile, board: Board, hand_eye: bool) -> None:
    ask, positioner = Keyboard().ask, file.config.positioner
    if hand_eye:
        rig = file.rig(ask)
    else:
        if positioner and "arm" in positioner:
            raise NextviewError("an arm is measured with: nextview calibrate --hand-eye")
        hasty = positioner and {key: value for key, value in positioner.items() if key != "settle_s"}
        rig = attrs.evolve(file, config=attrs.evolve(file.config, positioner=hasty)).rig(ask, Calibration(settle_s=0))
    if not rig.live:
        print("a recording or a simulated rig needs no calibration")
        return
    async with opened(file, rig):
        found, notes = await (arm if hand_eye else turntable).measure(rig, ask, board)
    found.save(file.calibration_folder)
    if found.flange_from_camera is not None:
        print(f"camera on the flange: {np.round(1000 * found.flange_from_camera[:3, 3], 1).tolist()} mm")
    elif found.settle_s is not None:
        print("direction: " + ("anticlockwise" if found.scale > 0 else "clockwise, so it is reversed from now on"))
        print(f"scale: {abs(found.scale):.4f} true degrees for each commanded degree")
        print(f"settling: {found.settle_s} s")
    if found.shutter:
        delay, exposure, readout, jitter = (round(1000 * each, 1) for each in attrs.astuple(found.shutter))
        print(f"shutter: a delay of {delay} ms, give or take {jitter}; {exposure} ms of blur; {readout} ms of readout")
        print(f"views: {_views(file, found, rig)}")
    if found.world_from_camera is not None:
        print(f"axis: at {np.linalg.inv(found.world_from_camera)[:3, 3].round(4).tolist()} m in the camera's frame")
    print(*(f"note: {note}" for note in notes), f"wrote {file.calibration_folder}", sep="\n")
    if not hand_eye and abs(found.scale - 1) > 0.02:
        print("note: teach again any object that was taught on this rig with another direction or scale")
