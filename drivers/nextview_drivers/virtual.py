"""Entry point: the rigs that need no hardware."""

from collections.abc import Iterator

from nextview import Plugin, hookimpl


@hookimpl
def nextview_plugins() -> Iterator[Plugin]:
    replay, sim = "nextview_drivers.replay", "nextview_drivers.sim"
    yield Plugin(
        "camera",
        "replay",
        f"{replay}:Replay",
        f"{replay}:ReplaySettings",
        "A recording as a rig.",
        roles=("plays-recordings", "own-positioner"),
    )
    yield Plugin(
        "camera",
        "sim",
        f"{sim}:Sim",
        f"{sim}:SimSettings",
        "A ray-cast turntable.",
        roles=("simulator", "own-positioner"),
    )
