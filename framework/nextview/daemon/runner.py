"""Does one job at a time, and sees that each ends in one `done` with the motor still."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from nextview.base.errors import DeviceError, NextviewError, cause_of
from nextview.base.logs import get_logger
from nextview.daemon.reporter import Reporter, Run
from nextview.daemon.requests import Ticket
from nextview.rig import Rig

Work = Callable[[Run], Awaitable[None]]

_LAST_JOB_S = 5.0
_SHUTTING_DOWN = "the daemon is shutting down"

_log = get_logger()


class Runner:
    """`on_end` is called once the rig is idle again, just before the run's `done` is published."""

    def __init__(self, rig: Rig, reporter: Reporter, on_end: Callable[[Run], object]) -> None:
        self._rig, self._reporter, self._on_end = rig, reporter, on_end
        self.run: Run | None = None
        self.idle_since_s = time.monotonic()
        self.fault: str | None = None  # seen in the last run's images, though the devices report nothing
        self._task: asyncio.Task[None] | None = None
        self._halting: asyncio.Task[None] | None = None

    def start(self, run: Run, work: Work, late: Ticket | None = None) -> None:
        """A `late` ticket is answered when the job has ended."""
        self.run, self.fault = run, None
        self._task = asyncio.create_task(self._attempt(run, work))
        # A callback, as a task that is cancelled before it starts runs no code.
        self._task.add_done_callback(lambda _: self._finish(run, late))

    async def ended(self) -> None:
        """Wait for the present run, if there is one."""
        if self._task:
            await asyncio.wait([self._task])

    def stop(self, why: str) -> None:
        """Halt, and end the present run."""
        run, task = self.run, self._task
        # A run that has given its answer is only storing it, and a change to the library cannot be called back.
        answered = run and ((run.decisions and not self._rig.moving) or run.progress == 1 or run.job == "forget")
        if run and task and not (task.done() or run.error or answered):
            run.error = why
            task.cancel()
        if not self._rig.moving and (self._halting is None or self._halting.done()):  # a cancelled move halts itself
            self._halting = asyncio.create_task(self._rig.halt())

    async def shut_down(self) -> None:
        self.stop(_SHUTTING_DOWN)
        await asyncio.wait([task for task in (self._task, self._halting) if task], timeout=_LAST_JOB_S)
        if self.run and self._task:  # still storing; the library stays whole if that is cut short
            self.run.error = _SHUTTING_DOWN
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _attempt(self, run: Run, work: Work) -> None:
        try:
            if self._halting and not self._halting.done():
                await asyncio.wait([self._halting])
            await work(run)
        except Exception as error:
            if not isinstance(error, NextviewError):
                _log.exception("a run failed unexpectedly")
            run.error = str(error) if isinstance(error, NextviewError) else cause_of(error, "unexpected ")
            if isinstance(error, DeviceError) and not any(guard.error for guard in self._rig.guards):
                self.fault = run.error
            await self._rig.halt()

    def _finish(self, run: Run, late: Ticket | None) -> None:
        self.run = self._task = None
        self.idle_since_s = time.monotonic()
        self._on_end(run)
        if late and run.error:
            self._reporter.withdraw(run)  # a refused request has no `done`
            late.refuse(run.error)
        else:
            if late:
                late.accept(run.name)
            self._reporter.done(run)
        answers = [decision.object or decision.outcome for decision in run.decisions]
        (_log.warning if run.error else _log.info)(run.job, id=run.id, result=run.error or answers or "done")
