"""Finds a camera on an arm's flange, from a board that lies still while the arm moves round it."""

import asyncio
import contextlib

import attrs
import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from nextview.base.arrays import Floats
from nextview.base.errors import DeviceError, NextviewError, Refused
from nextview.base.logs import progress
from nextview.calibrating.board import Board, Sight, lens
from nextview.geometry import rigid, turn_z
from nextview.rig import Calibration, Rig
from nextview.rig.devices import Ask

_LEAST_SIGHTS = 8
_MOST_POSES = 48
_ROLLS_DEG = (-30, 0, 30)  # without rolls, the offset along the camera's x is poorly told
_ARM_ERROR = np.array([np.radians(0.5)] * 3 + [0.003] * 3)  # weighs turns against shifts
_MOST_MISFIT = 5.0  # in those units


async def measure(rig: Rig, ask: Ask, board: Board) -> tuple[Calibration, list[str]]:
    """Any mounting that the rig already has is the first guess, and keeps the board in view."""
    viewpoints = (await rig.begin()).layout.viewpoints
    if viewpoints[0].world_from_camera is None:
        raise NextviewError("--hand-eye needs an arm: the mqtt positioner, with a [positioner.arm] table")
    await ask("Lay the printed board at the centre of the viewpoints, and stand clear of the arm.")
    cameras, sights = list[Floats](), list[Sight]()
    chosen = viewpoints[:: -(-len(viewpoints) // _MOST_POSES)]
    for count, viewpoint in enumerate(progress(chosen, "Looking at the board")):
        assert viewpoint.world_from_camera is not None
        rolled = viewpoint.world_from_camera @ turn_z(_ROLLS_DEG[count % len(_ROLLS_DEG)])
        with contextlib.suppress(Refused):
            reached = await rig.move(attrs.evolve(viewpoint, world_from_camera=rolled))
            frame = await rig.capture(reached)
            if (sight := await asyncio.to_thread(board.find, frame)) and reached.world_from_camera is not None:
                cameras.append(reached.world_from_camera)
                sights.append(sight)
    if len(sights) < _LEAST_SIGHTS:
        raise NextviewError(
            f"the board was seen from only {len(sights)} poses, and {_LEAST_SIGHTS} are needed; "
            "print it larger, or lower radius_m"
        )
    intrinsics, guess = lens(frame, sights), rig.calibration.flange_from_camera
    correction, misfit = fit_mount(np.array(cameras), np.array([each.camera_from_board(intrinsics) for each in sights]))
    note = f"{len(sights)} poses agree to {1000 * misfit[3:].mean():.1f} mm and {np.degrees(misfit[:3].mean()):.2f} deg"
    if (misfit > _MOST_MISFIT * _ARM_ERROR).any():
        raise DeviceError(f"the {note} only; check the arm's axes and units, and --square-mm")
    mount = correction if guess is None else guess @ correction
    return attrs.evolve(rig.calibration, flange_from_camera=mount, intrinsics=intrinsics), [note]


def fit_mount(world_from_flange: Floats, camera_from_board: Floats) -> tuple[Floats, Floats]:
    """The flange from the camera, and the rms misfit at the flange: three turns in radians, then three shifts.

    Park and Martin's closed form starts a robust least-squares fit of A X B = Y, where Y is the board in the world.
    """
    parts = [list(poses[:, :3, at]) for poses in (world_from_flange, camera_from_board) for at in (slice(3), 3)]
    turn, shift = cv2.calibrateHandEye(parts[0], parts[1], parts[2], parts[3], method=cv2.CALIB_HAND_EYE_PARK)
    if not (np.isfinite(turn).all() and np.isfinite(shift).all()):
        raise DeviceError("the arm's poses do not fit what the camera saw; check the arm's axes and units")
    mount = rigid(turn, shift.ravel())
    board = world_from_flange[0] @ mount @ camera_from_board[0]

    def nudged(pose: Floats, by: Floats) -> Floats:
        return pose @ rigid(Rotation.from_rotvec(by[:3]).as_matrix(), by[3:])

    def misfits(nudges: Floats) -> Floats:
        seen = nudged(board, nudges[6:]) @ np.linalg.inv(nudged(mount, nudges[:6]) @ camera_from_board)
        errors = np.linalg.inv(world_from_flange) @ seen
        return np.asarray(np.c_[Rotation.from_matrix(errors[:, :3, :3]).as_rotvec(), errors[:, :3, 3]])

    best = least_squares(lambda nudges: (misfits(nudges) / _ARM_ERROR).ravel(), np.zeros(12), loss="soft_l1").x
    return nudged(mount, best[:6]), np.sqrt(np.square(misfits(best)).mean(axis=0))
