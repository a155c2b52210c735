"""Small spins on disk, drawn in a moment, for tests of files and commands."""

import cv2
import numpy as np

from nextview import encode_image


def can(seed, angle_deg, size=(160, 120)):
    """A printed can on a dark backdrop."""
    label = cv2.resize(np.random.default_rng(seed).integers(60, 256, (6, 24, 3), np.uint8), (360, 70), interpolation=0)
    around = np.degrees(np.arcsin(np.linspace(-0.98, 0.98, 56)))
    photo = np.full((120, 160, 3), 25, np.uint8)
    photo[25:95, 52:108] = label[:, np.round(around - angle_deg).astype(int) % 360]
    return cv2.resize(cv2.GaussianBlur(photo, (3, 3), 0.6), size)


def write_spin(folder, seed, yaw_deg=0, name="{:03}.png", step_deg=20):
    folder.mkdir(parents=True, exist_ok=True)
    for angle in range(0, 360, step_deg):
        (folder / name.format(angle)).write_bytes(encode_image(can(seed, yaw_deg + angle)))
    return folder
