"""A rig for one command, with a person at the keyboard."""

import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any, TypeVar

from nextview.config import RigFile
from nextview.daemon.signals import until_signal
from nextview.mqtt import available
from nextview.rig import Rig

T = TypeVar("T")


@contextlib.asynccontextmanager
async def opened(file: RigFile, rig: Rig) -> AsyncIterator[None]:
    """The rig, open, with the embedded broker if its positioner speaks through that."""
    over_mqtt = file.config.positioner is not None and "needs-broker" in file.driver("positioner")[0].roles
    async with available(file.config.mqtt) if over_mqtt else contextlib.nullcontext(), rig:
        yield


def to_the_end(job: Coroutine[Any, Any, T]) -> T:
    """Run a job. A signal halts the motor, and then ends the command as interrupted."""
    if (result := until_signal(job)) is None:
        raise KeyboardInterrupt
    return result[0]
