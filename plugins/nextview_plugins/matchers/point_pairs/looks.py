"""Colour, in terms that shading, exposure and a camera's saturation change little."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from nextview import Bools, Floats, Floats32, geometry

LIGHT, DETAIL = 3, 4  # columns of a look; before them are the three of its hue
_FINE_M, _COARSE_M = 0.003, 0.013  # detail is what lies between these blurs: print, but not shading
_DARK = 25  # grey levels that are added before a logarithm, since the darkest are mostly noise


def of_shape(field: geometry.Field) -> Floats:
    """(N, 5) each sample's look. The light is negative if there is no colour."""
    distances, near = KDTree(field.points).query(field.points, min(120, len(field.points)))
    facing = np.einsum("nd,nkd->nk", field.normals, field.normals[near]) > 0.5
    weights = [np.exp(-0.5 * np.square(distances / sigma_m)) * facing for sigma_m in (_FINE_M, _COARSE_M)]
    fine, coarse = (np.einsum("nk,nkd->nd", each, field.colours[near]) / each.sum(1)[:, None] for each in weights)
    return _looks(fine, coarse)


def of_image(colours: Floats32, standing: Bools, pixel_m: float) -> Floats32:
    """(h, w, 5) as `of_shape`, for the pixels that are `standing`. A support's colour does not run into them."""
    found = np.full((*standing.shape, 5), -1, np.float32)
    if standing.any() and colours[0, 0, 0] >= 0:
        left, top, width, height = cv2.boundingRect(standing.astype(np.uint8))
        window = np.s_[top : top + height, left : left + width]
        own = standing[window]
        image = np.dstack([colours[window], own]) * own[..., None]
        blurred = [cv2.GaussianBlur(image, (0, 0), each / pixel_m)[own] for each in (0.8 * _FINE_M, _COARSE_M)]
        found[standing] = _looks(*(each[:, :3] / each[:, 3:] for each in blurred))
    return found


def _looks(fine: Floats, coarse: Floats) -> Floats:
    """The hue is the direction from grey, of length near 1 if the colour is vivid and near 0 if it is not."""
    light = fine.mean(1, keepdims=True)
    chroma = np.linalg.norm(fine - light, axis=1, keepdims=True)
    hue = (fine - light) * chroma / (chroma**2 + (0.2 * (light + 40)) ** 2)
    log_light = np.log(light + _DARK)
    detail = log_light - np.log(coarse.mean(1, keepdims=True) + _DARK)
    return np.hstack([hue, np.where(light < 0, -1, log_light), detail], dtype=np.float64)
