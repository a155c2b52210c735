"""Lays a taught photo over a frame, pixel for pixel: by the motion that its spin showed, and then by optical flow."""

from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Floats, Floats32, Image, wrap_deg
from nextview_plugins.inspectors.golden_sample import light
from nextview_plugins.inspectors.golden_sample.canvas import COARSE, Canvas, grid, looked_up, shrunk_to
from nextview_plugins.matchers.templates.pyramid import colours
from nextview_plugins.matchers.templates.templates import Templates

_FLOW_PX = 125  # across the object, where flow is found. A finer flow would explain faults away
_SMOOTH_PX, _STIFF_PX = 1.5, 8.0  # of the flow; single photos have no parallax, and a supple flow would close a notch
_FAINT, _FAR_SHARE = 6.0, 0.2  # the gradient that is half an edge; and how much further edges count
_LEAST_PX = 32  # that DIS takes
_GREY = np.array([[70, 35, -30, -150]], np.float32)  # from `colours`, so that an edge of hue alone shows too


@attrs.frozen(eq=False)
class Warped:
    """A taught photo, as the frame shows the part."""

    photo: int
    places: Floats32  # (h, w, 2) where each pixel of the frame is in the photo
    picture: Image  # (h, w, 3)
    mask: Image  # (h, w) 255 on the object
    within: Image  # (h, w) 1 where the photo reaches
    gain: Floats  # (3,) the log of how much brighter the part is in the frame
    bands: light.Bands  # of the picture, with that gain


@attrs.frozen(eq=False)
class Spin:
    """One sample's photos, on a canvas."""

    canvas: Canvas
    templates: Templates
    pictures: Image  # (T, h, w, 3)
    masks: Image  # (T, h, w)
    within: Image  # (h, w)

    def neighbours(self, shows_deg: float) -> list[tuple[int, float]]:
        """The photos on either side of an angle, nearest first, each with how far it must turn."""
        turns_deg = wrap_deg(shows_deg - self.templates.angle_deg.astype(np.float64))
        if len(turns_deg) == 1:
            return [(0, 0.0)]
        before = int((turns_deg % 360).argmin())
        pair = sorted((before, (before + 1) % len(turns_deg)), key=lambda photo: abs(turns_deg[photo]))
        return [(photo, float(turns_deg[photo])) for photo in pair]

    def middle(self, photo: int) -> Floats:
        return np.asarray(self.templates.box[photo, :2] * self.canvas.long_side + self.canvas.centre)

    def motion(self, photo: int, points: Any, turn_deg: float) -> Any:
        """How (..., 2) points of a photo move as the object turns."""
        flow, side = self.templates.flow[photo, int(turn_deg > 0)], self.canvas.long_side
        cells = (points - self.middle(photo)) / (self.templates.box[photo, 2:] * side) * len(flow) + (len(flow) - 1) / 2
        return looked_up(flow * np.float32(abs(turn_deg) * side), np.atleast_3d(cells).astype(np.float32))

    def carried(self, points: Floats, from_deg: float, to_deg: float) -> Floats:
        """Where (N, 2) points of the view at one taught angle are at another."""
        turn_deg = float(wrap_deg(to_deg - from_deg)) * (len(self.pictures) > 1)
        steps, moved = int(abs(turn_deg) // 10) + 1, points[None]
        for step in range(steps):
            photo, ahead_deg = self.neighbours(from_deg + turn_deg * step / steps)[0]
            in_photo = moved - self.motion(photo, moved, ahead_deg)
            moved = in_photo + self.motion(photo, in_photo, ahead_deg + turn_deg / steps)
        return np.asarray(moved[0], np.float64)

    def warped(self, photo: int, turn_deg: float, shown: Image, onto: Image, shift: Floats, scale: float) -> Warped:
        """A photo that is turned, scaled about its middle and shifted; then bent `onto` a `flow_picture`."""
        canvas, middle = self.canvas, self.middle(photo)
        coarse = grid(canvas.width // COARSE, canvas.height // COARSE) * COARSE + (COARSE - 1) / 2
        places = turned = (coarse - middle - shift) / scale + middle
        for _ in range(3 * bool(turn_deg)):  # the motion is known by where a point starts, and here by where it ends
            places = turned - self.motion(photo, places, turn_deg)
        pixels, moved = grid(*canvas.shape), (places - coarse).astype(np.float32)
        rough = flow_picture(looked_up(self.pictures[photo], pixels + cv2.resize(moved, canvas.shape)), canvas)
        smooth_px = _SMOOTH_PX if len(self.pictures) > 1 else _STIFF_PX
        flow = _smoothed(_finder().calc(onto, rough, None), onto, smooth_px)
        step = np.divide(canvas.shape, onto.shape[::-1], dtype=np.float32)
        bent = (grid(*onto.shape[::-1]) + flow + 0.5) * (step / COARSE) - 0.5
        places = pixels + cv2.resize(looked_up(moved, bent) + flow * step, canvas.shape)
        picture, mask = looked_up(self.pictures[photo], places), looked_up(self.masks[photo], places)
        gain = light.gain(shown, picture, (mask > 200).view(np.uint8))
        within = cv2.remap(self.within, places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        bands = light.bands(light.relit(picture, gain), canvas.bands)
        return Warped(photo, places, picture, mask, np.asarray(within), gain, bands)

    def misfits(self, onto: Image, mask: Image) -> Floats:
        """(T,) how far each photo is from a `flow_picture` within a mask, after a quick flow."""
        finder: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        finder.setFinestScale(1)
        on, pixels = shrunk_to(mask, onto.shape[::-1]) // 128, grid(*onto.shape[::-1])
        greys = (flow_picture(picture, self.canvas) for picture in self.pictures)
        laid = (looked_up(grey, pixels + finder.calc(onto, grey, None)) for grey in greys)
        return np.array(
            [cv2.meanStdDev(cv2.subtract(onto, each, dtype=cv2.CV_16S), mask=on)[1].item() for each in laid]
        )


def flow_picture(picture: Image, canvas: Canvas) -> Image:
    shape = np.maximum(np.multiply(canvas.shape, min(1, _FLOW_PX / canvas.size)), _LEAST_PX).astype(int).tolist()
    return np.asarray(cv2.convertScaleAbs(cv2.transform(colours(shrunk_to(picture, shape)), _GREY)))


def _smoothed(flow: Any, onto: Image, smooth_px: float) -> Any:
    """Flow is known only where the frame has edges. Elsewhere it would push a missing handle out of sight."""
    across, down = (cv2.Sobel(onto, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0))
    steep = np.square((across * across + down * down) / np.float32(_FAINT**2))
    known = steep / (steep + 1)
    weighted = np.dstack([flow * known[..., None], known])
    wide = cv2.GaussianBlur(shrunk_to(weighted, np.floor_divide(onto.shape[::-1], 4)), (0, 0), 2)
    total = cv2.GaussianBlur(weighted, (0, 0), smooth_px) + np.float32(_FAR_SHARE) * cv2.resize(wide, onto.shape[::-1])
    return total[..., :2] / (total[..., 2:] + np.float32(_FAR_SHARE / 20))


def _finder() -> Any:
    finder: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(0)
    finder.setCoarsestScale(2)
    finder.setGradientDescentIterations(12)
    finder.setVariationalRefinementIterations(3)
    return finder
