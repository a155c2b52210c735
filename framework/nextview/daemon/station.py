"""One rig at work: gives each request to its job, and looks after the devices and perception in between."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import attrs

from nextview.base.errors import NextviewError
from nextview.base.logs import get_logger
from nextview.config import RigFile
from nextview.daemon.hands_free import hands_free_for
from nextview.daemon.jobs import Jobs
from nextview.daemon.journal import Journal
from nextview.daemon.last_scene import LastScene
from nextview.daemon.library_watcher import LibraryWatcher
from nextview.daemon.previews import Previews
from nextview.daemon.recorder import Recorder
from nextview.daemon.reporter import Reporter, Run
from nextview.daemon.requests import Gate, Ticket
from nextview.daemon.runner import Runner, Work
from nextview.daemon.worker import Worker
from nextview.library.sources import Source
from nextview.mqtt import Link, Message, available, topics
from nextview.mqtt import messages as m
from nextview.rig import Uncontrolled
from nextview.vision.frames import picture

_TEND_S = 1.0
_WATCH_S = 0.2  # between frames, when hands-free
_QUIET_S = 2.0  # advice waits until the rig has been idle this long

_log = get_logger()


class Station:
    """Build it inside an event loop, and enter `serving`."""

    def __init__(self, file: RigFile) -> None:
        config = self._config = file.config
        self._file, self.rig = file, file.rig(self._ask)
        self._watcher = LibraryWatcher(config.library, self._report_library)
        self._link = Link(config.mqtt, [f"{topics.ROOT}/{config.rig}/request/+"], self._receive, speaks_for=config.rig)
        self.journal = Journal(file.journal_path, self._report)
        self._gate = Gate(config.rig, self._link, self.journal, self._act, self._stop)
        self._reporter = Reporter(file, self._link, self.journal)
        self._previews: Previews = Previews(
            config.rig, self._link, lambda entry: self._jobs.mask(entry, idle=not self._runner.run)
        )
        self._worker = Worker(file.choice, config.timeouts, self._report)
        recorder = Recorder(config.record) if config.record else None
        self._jobs = Jobs(
            config, self.rig, self._watcher, self._worker, self._reporter, self._previews, recorder, self._report
        )
        self._runner = Runner(self.rig, self._reporter, self._ended)
        self._hands_free = hands_free_for(config, self.rig.calibration, isinstance(self.rig.positioner, Uncontrolled))
        self._last_scene = LastScene(config.hands_free.changed_share)
        self.rig.on_change = self._report
        self._confirmed = asyncio.Event()
        self._started = self._online = False

    def warm_up(self) -> None:
        """Start perception's process ahead of `serving`, so that its imports overlap other work."""
        self._worker.start()

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Online for the length of the block. However that ends, the motor is halted and the rig is `offline`."""
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._worker.close)
            stack.enter_context(self.journal.opened())
            await stack.enter_async_context(available(self._config.mqtt))
            await stack.enter_async_context(self._link)
            stack.push_async_callback(self.rig.close)
            self.warm_up()
            await self._link.first_attempt(absent_ok=True)  # before any device is opened: it may be another daemon's
            async with _background(self._check_devices()) as opening:
                await self._jobs.prepare()
                await opening
            self._started = self._online = True
            self._report_library()
            self._reporter.resume()
            self._reporter.say(topics.STATUS, "online")
            if self._hands_free and self.journal.history(1):  # what is on the table has had its run
                self._hands_free.after_run()
            _log.info(
                "online", rig=self.rig.name, broker=str(self._config.mqtt), objects=len(self._watcher.library.names)
            )
            if not self._watcher.library.entries:
                _log.warning("the library is empty; teach an object", library=str(self._config.library))
            for chore in (self._previews.serve, self._tend_devices, self._tend_perception):
                await stack.enter_async_context(_background(_undying(chore)))
            stack.push_async_callback(self._shut_down)
            async with self._link.holding_name():
                yield

    async def _shut_down(self) -> None:
        self._online = False
        await self._runner.shut_down()

    # Requests

    def _receive(self, message: Message) -> None:
        self._gate.receive(message)

    def _stop(self) -> None:
        self._runner.stop("stopped by request")

    def _act(self, ticket: Ticket) -> None:
        terms, run, jobs = ticket.terms, self._runner.run, self._jobs
        if not self._online:
            raise NextviewError("the rig is not online: it is starting or shutting down")
        match ticket.verb:
            case "ping":
                ticket.accept()
            case "confirm":
                prompt = run and run.prompt
                if not prompt or terms.prompt not in (None, prompt.id):
                    raise NextviewError("the rig is not waiting on that prompt")
                self.journal.accept("confirm", terms.id, ticket.digest)
                self._confirmed.set()
                ticket.accept()
            case "thumbnails":
                self._previews.thumbnails(self._watcher.library, terms.entries)
                ticket.accept()
            case _ if run:
                raise NextviewError(f"the rig is busy with {run.job}; wait for its done, or send stop")
            case "identify" | "inspect" as job:
                jobs.check_identify(terms)
                ticket.accept(self._start(job, ticket, partial(jobs.identify, terms)))
            case "teach":
                jobs.check_teach(terms)
                if terms.showing not in (None, self._last_scene.run):
                    raise NextviewError("the object on the table has changed since that run; look, and teach again")
                ticket.accept(self._start("teach", ticket, partial(jobs.teach, terms)))
            case "forget":
                self._start("forget", ticket, lambda _: jobs.forget(terms), late=True)
            case "mark":
                self._start("mark", ticket, lambda _: jobs.mark(terms), late=True)
            case "unlock":
                ticket.accept(self._start("unlock", ticket, lambda _: self.rig.unlock()))

    async def teach_files(self, terms: m.Teach, source: Source, reworded: Callable[[str], str]) -> None:
        """As a run like any other. Returns once it has ended, and raises its error."""
        if not self._online or self._runner.run:
            raise NextviewError("the rig is busy; try again when it is ready")
        self._jobs.check_teach(terms)
        self._start("teach", None, partial(self._jobs.teach_files, terms, source, reworded))
        run = self._runner.run
        assert run
        run.from_files = True
        await self._runner.ended()
        if run.error:
            raise NextviewError(run.error)

    def _start(self, job: m.Job, ticket: Ticket | None, work: Work, *, late: bool = False) -> str:
        """With `late`, the ticket is answered when the job has ended."""
        run = Run(job, ticket.terms.id if ticket else None)
        self._reporter.begin(run, ticket.digest if ticket else "")
        self._runner.start(run, work, ticket if late else None)
        self._report()
        return run.name

    def _ended(self, run: Run) -> None:
        if run.job in ("identify", "inspect"):
            self._last_scene.remember(run.name, self.rig.last_frame)
        if self._hands_free and run.job in ("identify", "inspect", "teach") and not run.from_files:
            self._hands_free.after_run()
        self._report()

    async def _ask(self, text: str) -> None:
        run = self._runner.run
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
        runner = self._runner
        if self.rig.live and not runner.run:
            with contextlib.suppress(NextviewError):
                since_s, frame = runner.idle_since_s, await self.rig.glance()
                undisturbed = self._online and not runner.run and since_s == runner.idle_since_s
                if undisturbed:
                    self._last_scene.see(frame)
                    self._report()
                if undisturbed and self._hands_free and self._hands_free.is_new(picture(frame), time.monotonic()):
                    inspect = self._config.hands_free.inspect
                    work = partial(self._jobs.identify, m.Inspect() if inspect else m.Identify())
                    self._start("inspect" if inspect else "identify", None, work)
                await self._previews.glimpse(frame)

    async def _tend_devices(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_S if self._hands_free else _TEND_S)
            if not self._runner.run:
                await self._check_devices()

    async def _tend_perception(self) -> None:
        """Restart a dead worker, follow the library, and gather advice."""
        complaint, runner = None, self._runner
        while True:
            await asyncio.sleep(_TEND_S)
            try:
                if not runner.run:
                    await self._jobs.prepare()
                while not runner.run and time.monotonic() > runner.idle_since_s + _QUIET_S and not self._watcher.stale:
                    if not await self._watcher.advise_one(self._worker):
                        break
                complaint = None
            except NextviewError as error:
                if complaint != (complaint := str(error)) and error not in (self._worker.error, self._watcher.error):
                    _log.warning(complaint)

    # Reports

    def _report_library(self) -> None:
        listing = self._watcher.listing
        if unseen := self._file.unseen(self._watcher.library, self.rig.camera.has_depth, self.rig.layout):
            listing = attrs.evolve(listing, advice=(m.Note(unseen.names, str(unseen)), *listing.advice))
        self._reporter.say(topics.LIBRARY, listing)
        self._report()

    def _report(self) -> None:
        if not self._started:
            return
        rig = self.rig
        errors = {guard.name: guard.error for guard in rig.guards}
        errors["perception"] = self._watcher.error or self._worker.error
        for device, error in errors.items():
            self._reporter.health(device, error or (self._worker.damage if device == "perception" else None))
        self._reporter.info(self._watcher.library.names, rig.layout, self._worker.extractors, rig.camera.has_depth)
        fault = "; ".join(str(error) for error in (*errors.values(), self.journal.error) if error) or self._runner.fault
        self._reporter.state(
            self._runner.run, rig.moving, rig.at.label if rig.at else None, fault, self._last_scene.run, rig.hint
        )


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
