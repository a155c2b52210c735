"""What a camera's shutter makes of a table that turns."""

import cv2
import numpy as np

from nextview import Floats32
from nextview.geometry import apply, turn_z
from nextview.render import Pinhole, Sight

_REACH = 0.04  # of the frame's height: how far outside its outline a body may smear


def smeared(light: Floats32, sight: Sight, camera: Pinhole, blur_deg: float, skew_deg: float) -> Floats32:
    """The table turns by `blur_deg` while a row is exposed, and by `skew_deg` from the first row to the last."""
    rows, columns = np.nonzero(sight.body >= 0)
    points_m = camera.eye + camera.rays(columns, rows) * sight.depth_m[rows, columns, None]
    flow = np.zeros((*sight.body.shape, 3), np.float32)  # pixels for each degree, and 1 on a body
    flow[rows, columns, :2] = camera.pixels(apply(turn_z(0.5), points_m)) - camera.pixels(apply(turn_z(-0.5), points_m))
    flow[rows, columns, 2] = 1
    reach = int(_REACH * camera.height) | 1
    near = cv2.blur(flow, (reach, reach))
    flow = np.where(flow[..., 2:] > 0, flow, near / (near[..., 2:] + 1e-3))[..., :2]
    grid = np.indices(sight.body.shape, np.float32)[::-1].transpose(1, 2, 0)
    row_deg = skew_deg * (grid[..., 1:] / (camera.height - 1) - 0.5)
    count = int(abs(blur_deg) * np.abs(flow).max()) + 2  # so that samples are under a pixel apart
    total = np.zeros_like(light)  # sampled by Lanczos, since a plainer rule would add a blur of its own
    for share in ((np.arange(count) + 0.5) / count - 0.5).tolist():
        source = (grid - flow * (row_deg + share * blur_deg)).astype(np.float32)
        total += cv2.remap(light, source, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(total.clip(0) / count, np.float32)
