"""DINOv2's patch tokens (Oquab et al., 2023), over the whole frame."""

from typing import cast

import cv2
import numpy as np
import torch
import transformers

from nextview import Cells, Context, NextviewError, Sighting
from nextview_dinov2.settings import Settings

# From the model's preprocessor_config.json. Its own preprocessor would crop the frame, which Cells must cover.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SD = np.array([0.229, 0.224, 0.225], np.float32)


class Dinov2:
    """Each cell has unit length, so its squared distance from another is 2 - 2 cos."""

    gives = Cells

    def __init__(self, settings: Settings, context: Context) -> None:
        self._settings, self._model = settings, _load(settings)

    def extract(self, sighting: Sighting) -> Cells:
        image, patch = sighting.frame.colour, cast(int, self._model.config.patch_size)
        if image is None:
            raise NextviewError("extractor 'dinov2' needs colour or mono frames, and these have only depth")
        rows, columns = (max(round(self._settings.cells * side / max(image.shape[:2])), 1) for side in image.shape[:2])
        filtering = cv2.INTER_AREA if image.shape[1] > columns * patch else cv2.INTER_CUBIC
        resized = np.atleast_3d(cv2.resize(image, (columns * patch, rows * patch), interpolation=filtering))
        pixels = torch.from_numpy((resized / np.float32(255) - _MEAN) / _SD).permute(2, 0, 1)[None]
        with torch.inference_mode():
            tokens = self._model(pixels.to(self._settings.device)).last_hidden_state[0]
            patches = torch.nn.functional.normalize(tokens[-rows * columns :], dim=1)  # after the class token
        return Cells(patches.reshape(rows, columns, -1).cpu().numpy())


def _load(settings: Settings) -> transformers.Dinov2Model:
    source = settings.folder or settings.model
    if settings.folder and not (settings.folder / "config.json").is_file():
        raise NextviewError(f"extractor.dinov2.folder must hold a model's config.json, and {source} does not")
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        # Safetensors only, since the other format of weights is a pickle.
        model = transformers.AutoModel.from_pretrained(
            source, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise NextviewError(f"cannot load {source} (with no network, set extractor.dinov2.folder): {cause}") from error
    if not isinstance(model, transformers.Dinov2Model):
        raise NextviewError(f"{source} is a {type(model).__name__}, not a DINOv2 model")
    return cast(transformers.Dinov2Model, model.to(settings.device).eval())
