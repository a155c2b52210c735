"""The two device extension points."""

from typing import Any, Protocol, runtime_checkable

import attrs

from nextview.sources import Source
from nextview.views import Frame, Layout, Setup, Viewpoint


@attrs.frozen
class DriverContext:
    """What a driver is given when it is built."""

    rig: str


@runtime_checkable
class Camera(Protocol):
    @property
    def has_depth(self) -> bool: ...

    async def open(self) -> None: ...

    async def capture(self, viewpoint: Viewpoint, after_s: float) -> Frame:
        """A frame whose exposure began after `after_s` on `time.monotonic()`. Real cameras ignore the viewpoint."""

    async def close(self) -> None: ...


@runtime_checkable
class Positioner(Protocol):
    async def open(self) -> None: ...

    def layout(self) -> Layout:
        """The viewpoints and their costs, starting from where it now stands."""

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        """Move and settle, and return the viewpoint really reached, under the same index. May raise `Refused`."""

    async def halt(self) -> None:
        """Stop at once."""

    async def close(self) -> None: ...


@runtime_checkable
class Mounted(Protocol):
    """A camera that brings its own scene and positioner, as a recording and the simulator do."""

    @property
    def positioner(self) -> Positioner: ...

    async def next_scene(self) -> Setup:
        """Called before each run."""


@runtime_checkable
class Simulated(Mounted, Protocol):
    """A made-up scene. Only `demo`, `evaluate` and tests use this; recognition never sees it."""

    def lessons(self) -> list[Source]:
        """What to teach, so that its scenes can be recognised. May take seconds."""

    def truth(self) -> list[dict[str, Any]]:
        """What the present scene holds, as a recording's entry in a data set's truth.json."""
