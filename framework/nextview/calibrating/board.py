"""The printable ChArUco board, and its pose in a frame."""

from collections.abc import Sequence
from pathlib import Path

import attrs
import cv2
import numpy as np
import PIL.Image

from nextview.base.arrays import Floats, Floats32, Image
from nextview.base.errors import NextviewError
from nextview.core.views import Frame
from nextview.geometry import rigid

SQUARE_MM = 25.0
_SQUARES = 7, 5
_DOTS_PER_MM = 12
_LEAST_CORNERS = 10


@attrs.frozen(eq=False)
class Sight:
    """The corners that one frame shows."""

    points_m: Floats32  # (N, 1, 3) on the board, whose z points into the paper
    pixels: Floats32  # (N, 1, 2)

    def camera_from_board(self, intrinsics: Floats) -> Floats:
        _, turn, shift = cv2.solvePnP(self.points_m, self.pixels, intrinsics, np.zeros(5), flags=cv2.SOLVEPNP_IPPE)
        turn, shift = cv2.solvePnPRefineLM(self.points_m, self.pixels, intrinsics, np.zeros(5), turn, shift)
        return rigid(cv2.Rodrigues(turn)[0], shift.ravel())


class Board:
    def __init__(self, square_mm: float = SQUARE_MM) -> None:
        if not 1 <= square_mm <= 1000:
            raise NextviewError(f"a square of {square_mm:g} mm cannot be right; give its side in millimetres")
        self._square_mm = square_mm
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
        self._board = cv2.aruco.CharucoBoard(_SQUARES, square_mm / 1000, 0.75 * square_mm / 1000, markers)

    def image(self) -> Image:
        """With a white margin of a quarter of a square."""
        side = 4 * round(min(self._square_mm, 50) * _DOTS_PER_MM / 4)
        squares = self._board.generateImage((side * _SQUARES[0], side * _SQUARES[1]))
        return np.pad(np.asarray(squares, np.uint8), side // 4, constant_values=255)

    def save(self, path: Path) -> None:
        """As a PDF or a PNG that prints at its true size."""
        if path.suffix.lower() not in (".pdf", ".png"):
            raise NextviewError(f"name a .pdf or a .png for the board, not {path}")
        image = PIL.Image.fromarray(self.image()).convert("1")
        per_inch = 25.4 * image.width / (_SQUARES[0] + 0.5) / self._square_mm
        image.save(path, dpi=(per_inch, per_inch))

    def find(self, frame: Frame) -> Sight | None:
        if frame.colour is None:
            return None
        corners, ids, _, _ = cv2.aruco.CharucoDetector(self._board).detectBoard(frame.colour)
        if ids is None or len(ids) < _LEAST_CORNERS:
            return None
        points = np.asarray(self._board.getChessboardCorners(), np.float32).reshape(-1, 1, 3)[ids.ravel().astype(int)]
        return Sight(points, np.asarray(corners, np.float32).reshape(-1, 1, 2))


def lens(frame: Frame, sights: Sequence[Sight]) -> Floats:
    """The camera's own intrinsics, or else a fit of the focal length alone: all that one plane can tell."""
    if frame.intrinsics is not None:
        return frame.intrinsics
    assert frame.colour is not None
    height, width = frame.colour.shape[:2]
    guess = np.array([[width, 0, (width - 1) / 2], [0, width, (height - 1) / 2], [0, 0, 1]], np.float64)
    flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_ASPECT_RATIO
    flags |= cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K1 | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3
    points, pixels = [sight.points_m for sight in sights], [sight.pixels for sight in sights]
    return np.asarray(cv2.calibrateCamera(points, pixels, (width, height), guess, np.zeros(5), flags=flags)[1], float)
