"""What `calibrate` measured: a folder with calibration.json and a photo of the empty table."""

import json
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import ArrayLike

from nextview.base.arrays import Floats, Image
from nextview.base.documents import parse_json
from nextview.base.errors import NextviewError
from nextview.base.images import encode_image, read_image

_FILE, _EMPTY = "calibration.json", "empty.png"


def _matrix(rows: ArrayLike | None) -> Floats | None:
    return None if rows is None else np.array(rows, np.float64)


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
