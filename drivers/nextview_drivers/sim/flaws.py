"""What a structured-light camera does to a frame, besides adding noise."""

import cv2
import numpy as np

from nextview import Floats32, Image, Ints
from nextview.render import Sight


def flawed_depth(depth_m: Floats32, body: Ints, strength: float, rng: np.random.Generator) -> Floats32:
    """Light enters each material by its own amount, and matching windows round off corners and fray edges."""
    height, width = depth_m.shape

    def field(pixels: float) -> Floats32:
        coarse = rng.standard_normal((int(height / pixels) + 2, int(width / pixels) + 2), np.float32)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)

    sunk_m = np.append(rng.uniform(0, 0.011, body.max() + 1), 0).astype(np.float32)[body]
    depth = np.where(depth_m > 0, depth_m + strength * sunk_m, np.float32(9))
    swell, square = field(12), np.ones((3, 3), np.uint8)
    depth = np.where(swell < 1.5 * strength - 1.8, cv2.erode(depth, square), depth)
    depth = np.where(swell > 2.5 - 1.8 * strength, cv2.dilate(depth, square, iterations=2), depth)
    rows, columns = np.indices(depth.shape, np.float32)
    across, down = columns + strength * 0.9 * field(5), rows + strength * 0.9 * field(5)
    depth = cv2.remap(depth, across, down, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    smooth = cv2.bilateralFilter(depth, 9, 0.03, 0.1 + 2.6 * strength)
    depth = smooth + strength * np.square(smooth) * (0.003 * field(140) + 0.0016 * field(25) + 0.0016 * field(6))
    step = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0.03
    holes = (step & (field(20) < 2.5 * strength - 2)) | ((body >= 0) & (field(18) > 4 - 2.4 * strength))
    return np.where(holes | (smooth > 8), 0, depth).astype(np.float32)


def smeared_depth(depth_m: Floats32, pixels: float) -> Floats32:
    """Stereo matching turns small steps into ramps. Steps of more than a few centimetres stay sharp."""
    half = cv2.resize(depth_m, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST_EXACT)
    smooth = cv2.resize(cv2.bilateralFilter(half, int(2 * pixels) | 1, 0.03, pixels / 2), depth_m.shape[::-1])
    return np.where((depth_m > 0) & (np.abs(smooth - depth_m) < 0.02), smooth, depth_m).astype(np.float32)


def shadowed_depth(depth_m: Floats32, focal: float, baseline_m: float) -> Floats32:
    """There is no reading where a nearer surface hides a point from the projector, which is beside the camera."""
    columns = np.where(depth_m > 0, np.arange(depth_m.shape[1]) + focal * baseline_m / np.maximum(depth_m, 0.01), 0)
    return np.where(columns < np.maximum.accumulate(columns, 1) - 1, np.float32(0), depth_m)


def dulled_depth(depth_m: Floats32, sight: Sight, strength: float, rng: np.random.Generator) -> Floats32:
    """Dark and glossy materials return too little light from their slanted faces."""
    dull, least = rng.random((2, sight.body.max() + 1))
    least = np.append((dull < 0.2 * strength) * (0.3 + 0.35 * least), 0)
    return np.where(sight.facing < least[sight.body], np.float32(0), depth_m)


def flawed_colour(image: Image, sight: Sight, strength: float, rng: np.random.Generator) -> Image:
    """Its own white balance, tone curve and saturation, soft focus, and a shift from the depth; and glare, on the
    faces of some objects that are at one slant."""
    shift = np.column_stack([np.eye(2), strength * rng.normal(0, 1.5, 2)])
    gains = 2 ** (strength * rng.normal(0, 0.13, 3))
    saturation, gamma = 1 + strength * rng.uniform((-0.3, -0.2), (0.6, 0.6))
    slant, shine = np.vstack([rng.uniform((0.3, -1.2), (1, 0.8), (sight.body.max() + 1, 2)), (0, 0)]).T
    glare = strength * shine.clip(0)[sight.body] * np.exp(-np.square((sight.facing - slant[sight.body]) / 0.12))
    image = (image + glare[..., None] * (220.0 - image)).astype(np.uint8)
    moved = cv2.warpAffine(image, shift, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    soft = cv2.GaussianBlur(moved, (0, 0), 0.1 + strength).astype(np.float32) / 255
    soft *= gains.astype(np.float32)
    grey = soft.mean(2, keepdims=True)
    vivid = (grey + (soft - grey) * float(saturation)).clip(0, 1)
    return np.asarray(255 * vivid ** float(gamma), np.uint8)
