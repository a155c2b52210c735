"""Registers the extractor. PyTorch is imported only by a rig that uses it."""

from nextview import Plugin, hookimpl

PLUGIN = Plugin(
    kind="extractor",
    name="dinov2",
    factory="nextview_dinov2.extractor:Dinov2",
    settings="nextview_dinov2.settings:Settings",
    summary="DINOv2's patch tokens, as Cells.",
)


@hookimpl
def nextview_plugins() -> list[Plugin]:
    return [PLUGIN]
