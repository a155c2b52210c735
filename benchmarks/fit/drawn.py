"""Flat parts, drawn as a camera above the table sees them. The members of a family differ in one small feature."""

import cv2
import numpy as np

FINE = 3  # drawn at this many times the size, and averaged down
PHOTO_PX = 300


def family(rng, members):
    """RGBA pictures, and the backdrop's colour."""
    side = PHOTO_PX * FINE
    half = np.array([rng.uniform(0.17, 0.3), rng.uniform(0.08, 0.2)]) * side
    light, grey = rng.random() < 0.6, rng.random() < 0.5

    def paint(low, high):
        return [*np.clip(rng.uniform(low, high) + rng.normal(0, 0 if grey else 25, 3), 0, 255), 255]

    backdrop, body = (paint(150, 240), paint(15, 100)) if light else (paint(15, 60), paint(110, 230))
    trim, rounded = paint(60, 250), rng.random() < 0.3

    def feature():
        """A notch, a tab, a hole or a mark: its colour, middle, size and whether it is round."""
        kind, at = rng.integers(4), rng.uniform(-0.8, 0.8, 2)
        if kind < 2:
            at[rng.integers(2)] = rng.choice([-1, 1])
        if rounded:
            at /= np.linalg.norm(at) if kind < 2 else 1.3
        colour = [(0, 0, 0, 0), body if rng.random() < 0.5 else trim, (0, 0, 0, 0), trim][kind]
        return colour, side / 2 + at * half, rng.uniform(0.012, 0.035, 2) * side, rng.random() < 0.5

    shared, pictures = [feature() for _ in range(rng.integers(1, 9))], []
    for member in range(members):
        picture = np.zeros((side, side, 4), np.uint8)
        own = [*shared[member % 2 :], *(feature() for _ in range(member > 1))]
        for colour, middle, size, oval in [(body, np.full(2, side / 2), half, rounded), *own]:
            if oval:
                cv2.ellipse(picture, (middle, 2 * size, 0), colour, -1)
            else:
                cv2.rectangle(picture, (middle - size).astype(int), (middle + size).astype(int), colour, -1)
        if all(np.count_nonzero(cv2.absdiff(picture, other).max(2) > 30) > (0.02 * side) ** 2 for other in pictures):
            pictures.append(picture)
    return pictures, np.array(backdrop[:3])


def photo(picture, backdrop, turn_deg, rng, offset=0j, gain=1.0, zoom=1.0):
    side = len(picture)
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), turn_deg, zoom)
    matrix[:, 2] += np.array([offset.real, offset.imag]) * side
    small = cv2.resize(cv2.warpAffine(picture, matrix, (side, side)), (PHOTO_PX,) * 2, interpolation=cv2.INTER_AREA)
    light = small[..., :3] + (1 - small[..., 3:] / 255) * backdrop
    return (
        (cv2.GaussianBlur(light, (3, 3), 0.5) * gain + rng.normal(0, 2, (PHOTO_PX, PHOTO_PX, 1)))
        .clip(0, 255)
        .astype(np.uint8)
    )
