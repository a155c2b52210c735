"""Apart from the extractor, so that checking a config does not import PyTorch."""

from pathlib import Path

import attrs

from nextview import setting


@attrs.frozen
class Settings:
    model: str = setting("facebook/dinov2-small", doc="A DINOv2 model on the Hugging Face hub, downloaded once.")
    folder: Path | None = setting(None, doc="A folder with config.json and model.safetensors, in place of the hub.")
    cells: int = setting(24, doc="How many patches span the frame's longer side.", low=4, high=74)
    device: str = setting("cpu", doc="Where PyTorch runs the model, such as cuda.")
