"""One rig at work: takes requests, does one job at a time, and looks after its devices in between."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable

import structlog

from nextview import loop, teaching
from nextview.config import RigFile
from nextview.daemon.placement import placement_for
from nextview.daemon.previews import Previews
from nextview.daemon.recorder import Recorder
from nextview.daemon.reporter import Reporter, Run
from nextview.daemon.requests import Gate, Ticket
from nextview.daemon.shelf import Shelf
from nextview.daemon.worker import Worker
from nextview.errors import DeviceError, NextviewError
from nextview.mqtt import Link, Message, available, topics
from nextview.mqtt import messages as m
from nextview.records import Decision
from nextview.rig.frames import picture
from nextview.rig.spin import check_untaught, spin
from nextview.settings import unknown_name
from nextview.views import Frame

_TEND_S = 1.0
_WATCH_S = 0.2  # between frames, when hands-free
_LAST_JOB_S = 5.0
_QUIET_S = 2.0  # advice waits until the rig has been idle this long

_log = structlog.get_logger()


class Station:
    """Build it inside an event loop, and enter `serving`."""

    def __init__(self, file: RigFile) -> None:
        config = self._config = file.config
        self.rig = file.rig(self._ask)
        self._shelf = Shelf(config.library, self._report_library)
        self._link = Link(config.mqtt, [f"{topics.ROOT}/{config.rig}/request/+"], self._receive, speaks_for=config.rig)
        self._gate = Gate(config.rig, self._link, self._act)
        self._reporter = Reporter(file, self._link)
        self._previews = Previews(config.rig, self._link)
        self._worker = Worker(file.choice, config.timeouts, self._report)
        self._recorder = config.record and Recorder(config.record)
        self._placement = placement_for(config, self.rig.calibration)
        self.rig.on_change = self._report
        self._run: Run | None = None
        self._job: asyncio.Task[None] | None = None
        self._halting: asyncio.Task[None] | None = None
        self._confirmed = asyncio.Event()
        self._started = self._online = False
        self._idle_since_s = time.monotonic()
        self._fault: str | None = None  # seen in the last run's images, though the devices report nothing

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Online for the length of the block. However that ends, the motor is halted and the rig is `offline`."""
        async with available(self._config.mqtt), self._link, contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._worker.close)
            stack.push_async_callback(self.rig.close)
            await self._link.first_attempt(absent_ok=True)
            async with _background(self._check_devices()) as opening:
                await self._prepare()
                await opening
            self._started = self._online = True
            self._report_library()
            self._reporter.say(topics.STATUS, "online")
            library = self._shelf.library
            _log.info("online", rig=self.rig.name, broker=str(self._config.mqtt), objects=len(library.names))
            if not library.entries:
                _log.warning("the library is empty; teach an object", library=str(library.path))
            for chore in (self._previews.serve, self._tend_devices, self._tend_perception):
                await stack.enter_async_context(_background(_undying(chore)))
            stack.push_async_callback(self._shut_down)
            yield

    async def _shut_down(self) -> None:
        self._online = False
        self._stop("the daemon is shutting down")
        await asyncio.wait([task for task in (self._job, self._halting) if task], timeout=_LAST_JOB_S)
        if self._job:  # still storing; the library stays whole if that is cut short
            assert self._run
            self._run.error = "the daemon is shutting down"
            self._job.cancel()
            await asyncio.wait([self._job])

    # Requests

    def _receive(self, message: Message) -> None:
        self._gate.receive(message)

    def _act(self, ticket: Ticket) -> None:
        terms = ticket.terms
        if not self._online and ticket.verb != "stop":
            raise NextviewError("the rig is not online: it is starting or shutting down")
        match ticket.verb:
            case "stop":
                self._stop("stopped by request")
                ticket.accept()
            case "confirm":
                prompt = self._run and self._run.prompt
                if not prompt or terms.prompt not in (None, prompt.id):
                    raise NextviewError("the rig is not waiting on that prompt")
                self._confirmed.set()
                ticket.accept()
            case "thumbnails":
                self._previews.thumbnails(self._shelf.library, terms.entries)
                ticket.accept()
            case _ if self._run:
                raise NextviewError(f"the rig is busy with {self._run.job}; wait for its done, or send stop")
            case "identify":
                self._check_identify(terms)
                ticket.accept(self._start("identify", terms.id, lambda run: self._identify(run, terms)))
            case "teach":
                unsure = terms.replace or self._shelf.stale
                check_untaught(self._shelf.library, terms.name, terms.pose, unsure, '"replace": true')
                ticket.accept(self._start("teach", terms.id, lambda run: self._teach(run, terms)))
            case "forget":
                self._start("forget", terms.id, lambda _: self._forget(terms), ticket)
            case "unlock":
                ticket.accept(self._start("unlock", terms.id, lambda _: self.rig.unlock()))

    def _check_identify(self, terms: m.Identify) -> None:
        """Refuse at once what is sure to fail. If the library has just changed, the run itself will tell."""
        if not self._shelf.stale:
            names = self._require_objects()
            for name in (*(terms.prior or ()), *(terms.interest or ())):
                if name not in names:
                    raise unknown_name("object", name[:100], names)

    def _require_objects(self) -> tuple[str, ...]:
        if not self._shelf.library.entries:
            raise NextviewError("the library is empty; teach an object first")
        return self._shelf.library.names

    # Jobs

    def _start(
        self, job: m.Job, request_id: m.RequestId, work: Callable[[Run], Awaitable[None]], late: Ticket | None = None
    ) -> str:
        """Start a job. A `late` ticket is answered when the job has ended."""
        run = self._run = Run(job, request_id)
        self._fault = None

        async def attempt() -> None:
            try:
                if self._halting and not self._halting.done():
                    await asyncio.wait([self._halting])
                await work(run)
            except Exception as error:
                if not isinstance(error, NextviewError):
                    _log.exception("a run failed unexpectedly")
                run.error = str(error) if isinstance(error, NextviewError) else f"unexpected {error!r}"
                if isinstance(error, DeviceError) and not any(guard.error for guard in self.rig.guards):
                    self._fault = run.error
                await self.rig.halt()

        def finish(_: object) -> None:  # a callback, as a task that is cancelled before it starts runs no code
            self._run = self._job = None
            self._idle_since_s = time.monotonic()
            if self._placement and job in ("identify", "teach"):
                self._placement.after_run()
            self._report()
            if late:
                late.refuse(run.error) if run.error else late.accept(run.name)
            if not (late and run.error):
                self._reporter.done(run)
            answers = [decision.object or decision.outcome for decision in run.decisions]
            (_log.warning if run.error else _log.info)(job, id=run.id, result=run.error or answers or "done")

        self._job = asyncio.create_task(attempt())
        self._job.add_done_callback(finish)
        self._report()
        return run.name

    def _stop(self, why: str) -> None:
        """Halt, and end the present run."""
        run, job = self._run, self._job
        # A run that has given its answer is only storing it, and a change to the library cannot be called back.
        if run and job and not (job.done() or run.error or run.decisions or run.progress == 1 or run.job == "forget"):
            run.error = why
            job.cancel()
        if not self.rig.moving and (self._halting is None or self._halting.done()):  # a cancelled move halts itself
            self._halting = asyncio.create_task(self.rig.halt())

    async def _prepare(self) -> None:
        await self._worker.load(await self._shelf.refreshed(), self.rig.camera.has_depth)

    async def _identify(self, run: Run, terms: m.Identify) -> None:
        await self._prepare()
        self._require_objects()
        library, request, views = self._shelf.library, terms.over(self._config.identify), list[loop.Viewed]()

        def on_view(viewed: loop.Viewed) -> None:
            views.append(viewed)
            self._reporter.beliefs(run, viewed.beliefs)
            self._report()
            ranked = sorted(viewed.beliefs, key=lambda belief: belief.state != "current")
            self._previews.show(viewed.frame, library, next((b.overlay for b in ranked if b.overlay), None))

        async def record(ending: list[Decision] | str) -> None:
            if self._recorder:
                run.recording = await self._recorder.store(
                    run.name, self.rig, request, views, ending, self._config.method
                )

        try:
            decisions = await loop.run(self.rig, self._worker, request, on_view)
        except NextviewError as error:
            await record(str(error))
            raise
        self._reporter.decisions(run, decisions)
        await record(decisions)

    async def _teach(self, run: Run, terms: m.Teach) -> None:
        def on_view(frame: Frame, share: float) -> None:
            run.progress = round(0.95 * share, 3)
            self._report()
            self._previews.show(frame, self._shelf.library)

        spun = await spin(self.rig, terms.name, on_view)
        with contextlib.suppress(NextviewError):  # the present library need not suit the method yet
            await self._prepare()
        run.progress = 1
        reference_deg = spun.start_deg + terms.reference_yaw_deg
        options = {"resting_pose": terms.pose, "replace": terms.replace, "reference_yaw_deg": reference_deg}
        advice = await self._worker.call("teach", self._shelf.library, spun.source, options, patient=True)
        run.notes = (*spun.notes, *(each.text for each in advice))
        await self._shelf.refreshed()

    async def _forget(self, terms: m.Forget) -> None:
        await asyncio.to_thread(teaching.forget, self._config.library, terms.name, resting_pose=terms.pose)
        await self._shelf.refreshed()

    async def _ask(self, text: str) -> None:
        run = self._run
        assert run, "only a job moves the positioner"
        self._confirmed.clear()
        run.prompt = m.Prompt(uuid.uuid4().hex[:8], text)
        self._report()
        _log.info(text, confirm=topics.CONFIRM.path(self.rig.name))
        try:
            await self._confirmed.wait()
        finally:
            run.prompt = None
            self._report()

    def confirm(self) -> None:
        """Answer the present prompt, if there is one."""
        self._confirmed.set()

    # Between jobs

    async def _check_devices(self) -> None:
        with contextlib.suppress(NextviewError):  # each guard reports its own
            await self.rig.open()
        if self.rig.live and not self._run:
            with contextlib.suppress(NextviewError):
                since_s, frame = self._idle_since_s, await self.rig.glance()
                undisturbed = self._online and not self._run and since_s == self._idle_since_s
                if undisturbed and self._placement and self._placement.is_new(picture(frame), time.monotonic()):
                    self._start("identify", None, lambda run: self._identify(run, m.Identify()))
                await self._previews.glimpse(frame)

    async def _tend_devices(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_S if self._placement else _TEND_S)
            if not self._run:
                await self._check_devices()

    async def _tend_perception(self) -> None:
        """Restart a dead worker, follow the library, and gather advice."""
        complaint = None
        while True:
            await asyncio.sleep(_TEND_S)
            try:
                if not self._run:
                    await self._prepare()
                while not self._run and time.monotonic() > self._idle_since_s + _QUIET_S and not self._shelf.stale:
                    if not await self._shelf.advise_one(self._worker):
                        break
                complaint = None
            except NextviewError as error:
                if complaint != (complaint := str(error)) and error is not self._worker.error:
                    _log.warning(complaint)

    # Reports

    def _report_library(self) -> None:
        self._reporter.say(topics.LIBRARY, self._shelf.catalogue)
        self._report()

    def _report(self) -> None:
        if not self._started:
            return
        rig = self.rig
        errors = {**{guard.name: guard.error for guard in rig.guards}, "perception": self._worker.error}
        for device, error in errors.items():
            self._reporter.health(device, error)
        self._reporter.info(self._shelf.library.names, rig.layout)
        fault = "; ".join(str(error) for error in errors.values() if error) or self._fault
        self._reporter.state(self._run, rig.moving, rig.at.label if rig.at else None, fault)


async def _undying(chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except Exception:
            _log.exception("a background task failed, and is being restarted")
            await asyncio.sleep(_TEND_S)


@contextlib.asynccontextmanager
async def _background(work: Awaitable[None]) -> AsyncIterator[asyncio.Future[None]]:
    task = asyncio.ensure_future(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()
