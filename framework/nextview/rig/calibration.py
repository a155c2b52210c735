"""What `calibrate` measured: a folder with calibration.json and a photo of the empty table."""

import json
from collections.abc import Mapping
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import ArrayLike

from nextview.base.arrays import Floats, Image
from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image, read_image
from nextview.core.motion import Motion

_FILE, _EMPTY = "calibration.json", "empty.png"


def _matrix(rows: ArrayLike | None) -> Floats | None:
    return None if rows is None else np.array(rows, np.float64)


@attrs.frozen
class Shutter:
    """How the camera sees the table as it turns."""

    delay_s: float = attrs.field(converter=float)  # by which a frame shows an earlier angle than its time says
    exposure_s: float = attrs.field(converter=float)  # from the blur
    readout_s: float = attrs.field(converter=float)  # from the first row to the last
    jitter_s: float = attrs.field(converter=float)  # the standard deviation of the delay

    def allows(self, table: Motion, exposure_s: float | None = None) -> Motion | None:
        """An exposure that is locked anew at each start may have grown since it was measured."""
        return table.filmed(max(self.exposure_s, exposure_s or 0), self.readout_s, self.jitter_s)


def _shutter(value: Shutter | Mapping[str, float] | None) -> Shutter | None:
    return Shutter(**value) if isinstance(value, Mapping) else value


@attrs.frozen(eq=False)
class Calibration:
    """The default is a rig that has not been measured."""

    # True degrees, anticlockwise from above, for each commanded degree.
    scale: float = attrs.field(default=1.0, converter=float)
    settle_s: float | None = attrs.field(default=None, converter=attrs.converters.optional(float))
    intrinsics: Floats | None = attrs.field(default=None, converter=_matrix)
    # At table angle 0. The world's origin is where the axis meets the table, z is up, and y leads from the camera.
    world_from_camera: Floats | None = attrs.field(default=None, converter=_matrix)
    flange_from_camera: Floats | None = attrs.field(default=None, converter=_matrix)
    empty_table: Image | None = None
    shutter: Shutter | None = attrs.field(default=None, converter=_shutter)  # without it, a table stops for each view

    @property
    def delay_s(self) -> float:
        return self.shutter.delay_s if self.shutter else 0.0

    @classmethod
    def load(cls, folder: Path) -> "Calibration":
        if not (folder / _FILE).exists():
            return cls()
        empty = read_image(folder / _EMPTY) if (folder / _EMPTY).exists() else None
        try:
            loaded = cls(**parse_json((folder / _FILE).read_bytes()), empty_table=empty)
            matrices = (loaded.intrinsics, 3), (loaded.world_from_camera, 4), (loaded.flange_from_camera, 4)
            if any(m is not None and (m.shape != (n, n) or not np.isfinite(m).all()) for m, n in matrices):
                raise ValueError("a matrix has the wrong shape")
            if not 1e-3 < abs(loaded.scale) < 1e3:
                raise ValueError(f"the scale is {loaded.scale}")
            if loaded.shutter and not all(abs(value) < 10 for value in attrs.astuple(loaded.shutter)):
                raise ValueError("the shutter's times are not seconds")
        except (ValueError, TypeError) as error:
            raise NextviewError(f"{folder / _FILE} is damaged ({error}); run nextview calibrate again") from None
        return loaded

    def save(self, folder: Path) -> None:
        values = attrs.asdict(self, filter=lambda field, value: field.name != "empty_table" and value is not None)
        files = {} if self.empty_table is None else {_EMPTY: encode_image(self.empty_table)}
        files[_FILE] = json.dumps(values, default=np.ndarray.tolist, indent=2).encode()
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            partial = folder / f".{name}"
            partial.write_bytes(content)
            partial.replace(folder / name)
