"""DINOv2's patch features, on onnxruntime."""

import functools
from pathlib import Path
from typing import Any

import attrs
import cv2
import numpy as np

from nextview import Cells, Context, Floats32, NextviewError, Sighting, Unavailable, setting
from nextview_plugins.extractors.grids import grid_for, rgb_of

_WEIGHTS = "model.safetensors"
_PATIENCE_S = 3.0  # for the hub's first answer; with no network, a start waits no longer than this
_RESIZED_CHANNELS = 4  # that OpenCV's cubic resize takes at once


@attrs.frozen
class Dinov2Settings:
    model: str = setting("facebook/dinov2-small", doc="A DINOv2 model on the Hugging Face hub, downloaded once.")
    folder: Path | None = setting(None, doc="A folder with its model.safetensors, in place of the hub.")
    cells: int = setting(14, doc="A picture gets about this many patches, squared.", low=4, high=74)
    layers: int = setting(6, doc="How many layers run. Later ones know more of kinds, and less of detail.", low=1)


class Dinov2:
    gives = Cells

    def __init__(self, settings: Dinov2Settings, context: Context) -> None:
        weights = settings.folder / _WEIGHTS if settings.folder else _fetched(settings.model)
        self._cells, self._network = settings.cells, _Network.of(weights, settings.layers)

    def extract(self, sighting: Sighting) -> Cells:
        from nextview_plugins.extractors.dinov2_network import PATCH_PX

        rgb = rgb_of(sighting)
        rows, columns = grid_for(rgb, self._cells)
        shrinking = rgb.shape[0] > rows * PATCH_PX
        size, how = (columns * PATCH_PX, rows * PATCH_PX), cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        patches = cv2.resize(rgb, size, interpolation=how).reshape(rows, PATCH_PX, columns, -1).swapaxes(1, 2)
        return Cells(self._network.run(patches.reshape(rows, columns, -1).astype(np.float32)))


class _Network:
    @staticmethod
    @functools.lru_cache(2)
    def of(weights: Path, layers: int) -> "_Network":
        """One for a process, however often a library changes."""
        return _Network(weights, layers)

    def __init__(self, weights: Path, layers: int) -> None:
        import onnxruntime
        import safetensors

        from nextview_plugins.extractors.dinov2_network import convert

        try:
            graph, self._all_places = convert(weights, layers)
        except (OSError, safetensors.SafetensorError) as error:
            raise NextviewError(f"cannot read {layers} layers of DINOv2 from {weights}: {error}") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cv2.getNumThreads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other stages need the cores next
        options.enable_mem_pattern = False  # it would keep a plan for every shape of crop
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._places = functools.lru_cache(64)(self._resized_places)

    def run(self, patches: Floats32) -> Floats32:
        """(rows, columns, D) unit vectors."""
        rows, columns, _ = patches.shape
        inputs = {"pixels": patches.reshape(rows * columns, -1), "places": self._places(rows, columns)}
        return np.asarray(self._session.run(None, inputs)[0][0, 1:].reshape(rows, columns, -1))

    def _resized_places(self, rows: int, columns: int) -> Any:
        parts = np.split(self._all_places, self._all_places.shape[2] // _RESIZED_CHANNELS, 2)
        resized = [cv2.resize(part.copy(), (columns, rows), interpolation=cv2.INTER_CUBIC) for part in parts]
        return np.dstack(resized).reshape(rows * columns, -1)


def _fetched(model: str) -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(model, _WEIGHTS), str):
        return Path(cached)
    try:
        # A download tries again for half a minute, so ask once first.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, _WEIGHTS), timeout=_PATIENCE_S)
        return Path(hub.hf_hub_download(model, _WEIGHTS))
    except Exception as error:  # the hub's client, its transport and the disk each have their own kinds
        raise Unavailable(
            f"cannot fetch {model} from the Hugging Face hub ({type(error).__name__}); "
            f"connect once, or set extractor.dinov2.folder to a folder with its {_WEIGHTS}"
        ) from error
