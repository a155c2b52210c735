"""Colour, in terms that shading, exposure and a camera's saturation change little."""

import cv2
import numpy as np
from scipy.spatial import KDTree

from nextview import Floats, geometry

LIGHT, DETAIL = 3, 4  # columns of a look; before them are the three of its hue
_FINE_M, _COARSE_M = 0.003, 0.013  # detail is what lies between these blurs: print, but not shading


def of_shape(field: geometry.Field) -> Floats:
    """(N, 5) each sample's look. The light is negative if there is no colour."""
    distances, near = KDTree(field.points).query(field.points, min(120, len(field.points)))
    facing = np.einsum("nd,nkd->nk", field.normals, field.normals[near]) > 0.5
    weights = [np.exp(-0.5 * np.square(distances / sigma_m)) * facing for sigma_m in (_FINE_M, _COARSE_M)]
    fine, coarse = (np.einsum("nk,nkd->nd", each, field.colours[near]) / each.sum(1)[:, None] for each in weights)
    return _looks(fine, coarse)


def of_scan(scan: geometry.Scan) -> Floats:
    """As `of_shape`, for a scan's points."""
    if not len(scan.points):
        return np.zeros((0, 5))
    pixels = scan.pixels - scan.pixels.min(0)
    image = np.zeros((*pixels.max(0) + 1, 4), np.float32)
    image[*pixels.T] = np.column_stack([scan.colours, np.ones(len(pixels))])
    pitch_m = np.sqrt(np.median(scan.areas_m2))
    blurred = [cv2.GaussianBlur(image, (0, 0), each / pitch_m)[*pixels.T] for each in (0.8 * _FINE_M, _COARSE_M)]
    return _looks(*(each[:, :3] / each[:, 3:] for each in blurred))


def _looks(fine: Floats, coarse: Floats) -> Floats:
    """The hue is the direction from grey, of length near 1 if the colour is vivid and near 0 if it is not."""
    light = fine.mean(1, keepdims=True)
    chroma = np.linalg.norm(fine - light, axis=1, keepdims=True)
    hue = (fine - light) * chroma / (chroma**2 + (0.2 * (light + 40)) ** 2)
    log_light = np.log(light + 25)
    detail = log_light - np.log(coarse.mean(1, keepdims=True) + 25)
    return np.hstack([hue, np.where(light < 0, -1, log_light), detail], dtype=np.float64)
