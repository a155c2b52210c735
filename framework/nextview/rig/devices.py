"""The two device extension points."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import attrs

from nextview.base.errors import NextviewError
from nextview.core.messages import Request
from nextview.core.motion import Motion
from nextview.core.views import Frame, Layout, Setup, Viewpoint
from nextview.library.sources import Source
from nextview.rig.calibration import Calibration

if TYPE_CHECKING:
    from nextview.mqtt import BrokerSettings

Ask = Callable[[str], Awaitable[None]]


async def nobody(text: str) -> None:
    raise NextviewError(f"there is nobody to ask: {text}")


@attrs.frozen
class DriverContext:
    """What a driver is given when it is built."""

    rig: str
    ask: Ask = nobody  # shows a person a prompt, and returns when they confirm it
    broker: "BrokerSettings | None" = None
    calibration: Calibration = attrs.Factory(Calibration)
    state: Path | None = None  # a folder for what must outlast this program; name each file after the rig


@runtime_checkable
class Camera(Protocol):
    """Building one touches no device. After a `DeviceError` or a time-out it is closed, and then opened again."""

    @property
    def has_depth(self) -> bool: ...

    async def open(self) -> None: ...

    async def capture(self, viewpoint: Viewpoint, after_s: float) -> Frame:
        """A frame whose exposure began after `after_s` on `time.monotonic()`. Real cameras ignore the viewpoint."""

    async def close(self) -> None: ...


@runtime_checkable
class Positioner(Protocol):
    """Opened and closed as a camera is. A `move` that is cancelled or fails is followed by `halt`."""

    async def open(self) -> None:
        """Moves nothing and clears no alarm, since it is called unasked."""

    def layout(self) -> Layout:
        """The viewpoints and their costs, starting from where it now stands."""

    async def move(self, viewpoint: Viewpoint) -> Viewpoint:
        """Move and settle, and return the viewpoint really reached, under the same index. May raise `Refused`."""

    async def halt(self) -> None:
        """Stop at once. May be called at any time: in a move, in `open`, or when closed."""

    async def close(self) -> None: ...


@runtime_checkable
class Sweeping(Protocol):
    """A turntable that can say its angle at a time, and so need not stop for a view. Angles here are not wrapped.

    `halt` ends a sweep as it ends a move. `move` and `sweep` are called only at rest, and `move` first.
    """

    @property
    def motion(self) -> Motion | None:
        """What the open table can do; None if it must stop for each view after all."""

    async def sweep(self, goal_deg: float, speed_deg_s: float) -> None:
        """Set out for an angle, and return at once."""

    async def angle_at(self, time_s: float) -> float:
        """At a recent time on `time.monotonic()`. Raises if the sweep has failed."""

    async def end_sweep(self) -> None:
        """Brake, and return once the motor is still."""


@runtime_checkable
class Uncontrolled(Protocol):
    """A turntable that turns by itself, or by hand. The rig films it, and `move` is never of any use."""

    @property
    def turn_s(self) -> float:
        """The longest that one turn takes."""


@runtime_checkable
class Clocked(Protocol):
    """A simulated camera whose time need not be the real one."""

    def now_s(self) -> float:
        """Stands in for `time.monotonic()`."""


@runtime_checkable
class Coasting(Protocol):
    """A recording of a run that may have ended on the move."""

    @property
    def resting_place(self) -> Viewpoint | None:
        """Where the table then stopped."""


@runtime_checkable
class Checking(Protocol):
    """A device that can tell, without moving, whether it is fit for a run."""

    async def check(self) -> None:
        """Raise `DeviceError` or `Alarm` if not."""


@runtime_checkable
class Unlocking(Protocol):
    """A positioner that can raise `Alarm`."""

    async def unlock(self) -> None:
        """Clear the alarm, and find or set zero. Called only when a user asks."""


@runtime_checkable
class Patient(Protocol):
    """A positioner that can take far longer than its costs say, as a person or a search for a switch does."""

    @property
    def patience_s(self) -> float:
        """Added to the time allowed for opening, halting and each move."""


@runtime_checkable
class Describing(Protocol):
    """A device that reads its settings back."""

    def readings(self) -> dict[str, object]:
        """What the open device says that it is set to."""


@attrs.frozen
class Diagnosis:
    text: str  # says what to change
    fault: bool = False  # otherwise it is only a note


@runtime_checkable
class Diagnosing(Protocol):
    """A device that can tell `doctor` what is amiss in how it is set up."""

    def diagnose(self) -> Iterable[Diagnosis]: ...


@runtime_checkable
class Recorded(Protocol):
    """A recording that knows the terms of the run that made it."""

    @property
    def request(self) -> Request | None: ...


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

    def lessons(self, share: slice = slice(None)) -> list[Source]:
        """What to teach, so that its scenes can be recognised; or a slice of that. May take seconds."""

    def truth(self) -> list[dict[str, Any]]:
        """What the present scene holds, as a recording's entry in a data set's truth.json."""
