"""A turntable recording: a folder of photos of one spin, a video, or one photo."""

from pathlib import Path

import attrs
import numpy as np

from nextview import Frame, Layout, Setup, Viewpoint, read_image, read_recorded_spin, wrap_deg


class SpinRecording:
    def __init__(self, path: Path, speed_deg_s: float, settle_s: float) -> None:
        spin = read_recorded_spin(path)
        self._files, ring = list(spin.photos.values()), Layout.ring(list(spin.photos), speed_deg_s, settle_s)
        # Angles that were found in the images stray as a random walk does that is tied to 0 at both ends of the turn.
        shares = ring.angles_deg % 360 / 360
        sds_deg = (2 * spin.angle_sd_deg * np.sqrt(shares * (1 - shares))).tolist()
        viewpoints = tuple(attrs.evolve(each, sd_deg=sds_deg[each.index]) for each in ring.viewpoints)
        empty = read_image(spin.empty_table) if spin.empty_table else None
        self.setup = Setup(attrs.evolve(ring, viewpoints=viewpoints), empty_table=empty)

    def frame(self, viewpoint: Viewpoint) -> Frame:
        turn = wrap_deg(self.setup.layout.angles_deg - (viewpoint.angle_deg or 0))
        return Frame(read_image(self._files[np.abs(turn).argmin()]))
