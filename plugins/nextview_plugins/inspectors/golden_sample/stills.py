"""Finds a part that is photographed singly, however it is shifted and rotated in the picture."""

import contextlib
from typing import Any

import cv2
import numpy as np
import scipy.fft

from nextview import Bools, Floats, Image
from nextview_plugins.inspectors.golden_sample.canvas import Canvas, shrunk_to
from nextview_plugins.matchers.templates.morphology import contrast, grown
from nextview_plugins.matchers.templates.pyramid import as_rgb, colours, resized

_SEARCH_PX, _LONG_PX = 96, 80  # the square in which it is sought, and the photo's long side in that
_ANGLES_DEG = np.arange(0, 360, 6)
_CLEAR_GAIN = 0.85  # of the misfit; a round part's highlights stay with the lamp, so it is not rotated for less
_ROUND = 0.93  # of the best correlation, which a round part has at every angle
_RIVAL, _MOST_TRIED = 0.85, 4  # a nearly symmetric part has several angles with this share of the best correlation
_FINE_PX = 110  # across the canvas, where the fit is refined
_MOST_REFINED = 0.25  # a greater change of scale or angle has lost the part
_EDGE, _PLAIN_SHARE = 20, 0.02  # in grey levels; and the share of a plain backdrop that may have such edges


def trusted(mask: Bools, photo: Image) -> Bools:
    """One photo's mask is believed only before a plain backdrop. Otherwise the whole photo is compared."""
    behind = ~grown(mask, max(mask.shape) // 40 + 1)
    edges = contrast(cv2.blur(shrunk_to(as_rgb(photo), mask.shape[::-1]), (3, 3))) > _EDGE
    return mask if mask.any() and behind.any() and edges[behind].mean() < _PLAIN_SHARE else np.ones_like(mask)


class Locator:
    def __init__(self, canvas: Canvas, picture: Image, mask: Image) -> None:
        self._canvas, self._step = canvas, canvas.long_side / _LONG_PX
        shape = np.maximum(np.round(np.divide(canvas.shape, self._step)), 1).astype(int)
        weights = cv2.dilate(shrunk_to(mask, shape), np.ones((5, 5), np.uint8)) / np.float32(255) + np.float32(1e-3)
        planes: Any = colours(shrunk_to(picture, shape))
        planes = (planes - np.average(planes, (0, 1), weights)) * weights[..., None]
        turned = [
            cv2.warpAffine(planes, _rotation(angle, (shape - 1) / 2, (_SEARCH_PX - 1) / 2), (_SEARCH_PX,) * 2)
            for angle in _ANGLES_DEG.tolist()
        ]
        self._spectra = scipy.fft.rfft2(np.moveaxis(np.array(turned), 3, 1)).conj()
        self._fine = np.maximum(np.multiply(canvas.shape, min(1, _FINE_PX / max(canvas.shape))), 8).astype(int)
        self._grey = self._fine_grey(picture)

    def locate(self, image: Image, span: float = 1.0) -> tuple[Floats, float]:
        """`moved` for `Canvas.place`, by correlation at every angle and shift; and the log of the part's size."""
        canvas, small = self._canvas, colours(resized(np.ascontiguousarray(as_rgb(image)), round(_LONG_PX * span)))
        middling = _rotation(0, (np.array(small.shape[1::-1]) - 1) / 2, (_SEARCH_PX - 1) / 2)
        square = cv2.warpAffine(small, middling, (_SEARCH_PX,) * 2, borderMode=cv2.BORDER_REPLICATE)
        spectrum = scipy.fft.rfft2(np.moveaxis(square, 2, 0))
        agreement = scipy.fft.irfft2(np.einsum("acyx,cyx->ayx", self._spectra, spectrum))
        best, fits = agreement.max((1, 2)), []
        peaks = np.flatnonzero((best >= np.roll(best, 1)) & (best >= np.roll(best, -1)) & (best > _RIVAL * best.max()))
        for angle in dict.fromkeys([0, *peaks[np.argsort(-best[peaks])][:_MOST_TRIED].tolist()]):
            place = np.array(np.unravel_index(agreement[angle].argmax(), agreement.shape[1:])[::-1])
            shift = ((place + _SEARCH_PX / 2) % _SEARCH_PX - _SEARCH_PX / 2) * self._step
            moved = _rotation(float(_ANGLES_DEG[angle]), (np.array(canvas.shape) - 1) / 2, canvas.centre + shift)
            fits.append(self._refined(canvas.place(image, span, moved).picture, moved))
        closest = min(fits, key=lambda fit: fit[0])
        is_round = best.min() > _ROUND * best.max()
        return (fits[0] if is_round and closest[0] > _CLEAR_GAIN * fits[0][0] else closest)[1:]

    def _refined(self, picture: Image, moved: Floats) -> tuple[float, Floats, float]:
        """The misfit, which is 1 less the correlation; and what `locate` gives."""
        enough, start = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4), np.eye(2, 3, dtype=np.float32)
        grey = self._fine_grey(picture)
        with contextlib.suppress(cv2.error):  # it does not converge on something else, which is then found to differ
            correlation, fit = cv2.findTransformECC(self._grey, grey, start, cv2.MOTION_AFFINE, enough)
            turn = complex(fit[0, 0] + fit[1, 1], fit[1, 0] - fit[0, 1]) / 2
            if abs(turn - 1) < _MOST_REFINED:
                middle, fine_middle = (np.array(self._canvas.shape) - 1) / 2, (self._fine - 1) / 2
                shift = (fit @ np.r_[fine_middle, 1] - fine_middle) * self._canvas.shape / self._fine
                better = _rotation(float(np.degrees(np.angle(turn))), middle, middle + shift, abs(turn))
                return 1 - correlation, moved @ np.vstack([better, (0, 0, 1)]), float(np.log(abs(turn)))
        return 1 - float(cv2.matchTemplate(grey, self._grey, cv2.TM_CCOEFF_NORMED).item()), moved, 0.0

    def _fine_grey(self, picture: Image) -> Any:
        return cv2.cvtColor(shrunk_to(picture, self._fine), cv2.COLOR_RGB2GRAY)


def _rotation(angle_deg: float, about: Any, to: Any, scale: float = 1.0) -> Floats:
    """(2, 3) that takes one point to another, and turns and scales about it."""
    cos, sin = scale * np.cos(np.radians(angle_deg)), scale * np.sin(np.radians(angle_deg))
    linear = np.array([[cos, -sin], [sin, cos]])
    return np.column_stack([linear, to - linear @ about])
