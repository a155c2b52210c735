"""A turntable recording: a folder of photos of one spin, a video, or one photo."""

from pathlib import Path

import numpy as np

from nextview import Frame, Layout, Setup, Viewpoint, read_image, read_recorded_spin, wrap_deg


class SpinRecording:
    def __init__(self, path: Path, speed_deg_s: float, settle_s: float) -> None:
        photos, empty = read_recorded_spin(path)
        self._files = list(photos.values())
        self.setup = Setup(
            Layout.ring(list(photos), speed_deg_s, settle_s), empty_table=read_image(empty) if empty else None
        )

    def frame(self, viewpoint: Viewpoint) -> Frame:
        turn = wrap_deg(self.setup.layout.angles_deg - (viewpoint.angle_deg or 0))
        return Frame(read_image(self._files[np.abs(turn).argmin()]))
