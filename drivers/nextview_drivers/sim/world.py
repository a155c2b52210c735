"""What the simulated rig needs of a scene."""

from typing import Any, Protocol

from nextview import Frame, Setup, Source, Viewpoint


class Episode(Protocol):
    @property
    def setup(self) -> Setup: ...

    def truth(self) -> list[dict[str, Any]]:
        """What it holds now, as a recording's entry in a data set's truth.json."""

    def reach(self, viewpoint: Viewpoint) -> Viewpoint:
        """Where a move there ends. May raise `Refused`."""

    def capture(self, viewpoint: Viewpoint) -> Frame:
        """The run's next frame."""


class World(Protocol):
    @property
    def has_depth(self) -> bool: ...

    def lessons(self, share: slice) -> list[Source]:
        """A slice of what to teach, so that several processes can share the work."""

    def episode(self, index: int) -> Episode:
        """It depends only on the settings and `index`."""
