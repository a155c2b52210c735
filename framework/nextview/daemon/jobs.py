"""What `identify`, `inspect`, `teach`, `forget` and `mark` do."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import cast

import attrs

from nextview.base.errors import NextviewError
from nextview.config import Config
from nextview.core.messages import Decision, InspectionRequest
from nextview.core.views import Frame
from nextview.daemon.library_watcher import LibraryWatcher
from nextview.daemon.previews import Mask, Previews
from nextview.daemon.recorder import Recorder
from nextview.daemon.reporter import Reporter, Run
from nextview.daemon.worker import Worker
from nextview.library.marks import mark
from nextview.library.sources import Source, checked_roi
from nextview.library.store import Entry, Mark
from nextview.mqtt import messages as m
from nextview.pipeline import loop, teaching
from nextview.rig import Rig
from nextview.rig.spin import check_untaught, spin

_MASK_S = 3.0


@attrs.frozen
class Jobs:
    """A `check_` refuses at once what is sure to fail. If the library has just changed, the run itself will tell."""

    _config: Config
    _rig: Rig
    _watcher: LibraryWatcher
    _worker: Worker
    _reporter: Reporter
    _previews: Previews
    _recorder: Recorder | None
    _on_progress: Callable[[], object]

    async def prepare(self) -> None:
        """Have perception ready for the library as it now stands."""
        await self._worker.load(await self._watcher.refreshed(), self._rig.camera.has_depth)
        await asyncio.to_thread(self._watcher.library.tidy)  # the last snapshot has been let go

    async def mask(self, entry: Entry, idle: bool) -> Mask | None:
        """For a thumbnail, which does without if perception is busy or broken."""

        async def ask() -> Mask | None:
            with contextlib.suppress(NextviewError):
                if idle:  # the page asks for a new object before perception would have loaded it
                    await self.prepare()
                return cast(Mask | None, await self._worker.call("mask", entry, patient=True))
            return None

        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(ask()), _MASK_S)
        return None

    def check_identify(self, terms: m.Identify | m.Inspect) -> None:
        if not self._watcher.stale:
            terms.check_objects(self._names())

    async def identify(self, terms: m.Identify | m.Inspect, run: Run) -> None:
        await self.prepare()
        self._names()
        library, request, views = self._watcher.library, terms.over(self._config.identify).plain, list[loop.Viewed]()
        run.interest = tuple(request.interest or ())
        if isinstance(terms, m.Inspect):
            request = InspectionRequest(object=terms.object, all_faults=terms.all_faults).over(request)
            await self._previews.findings((), {}, library)

        def on_view(viewed: loop.Viewed) -> None:
            views.append(viewed)
            self._reporter.beliefs(run, viewed.beliefs)
            self._on_progress()
            ranked = sorted(viewed.beliefs, key=lambda belief: belief.state != "current")
            self._previews.show(viewed.frame, library, next((b.overlay for b in ranked if b.overlay), None))

        async def record(ending: list[Decision] | str) -> None:
            if self._recorder:
                run.recording = await self._recorder.store(
                    run.name, self._rig, request.plain, views, ending, self._config.method
                )

        try:
            decisions = await loop.run(
                self._rig, self._worker, request, on_view, lambda sure: self._reporter.decisions(run, sure)
            )
        except NextviewError as error:
            await record(str(error))
            raise
        if findings := decisions[0].findings:
            await self._previews.findings(findings, {each.viewpoint.label: each.frame for each in views}, library)
        await record(decisions)

    def check_teach(self, terms: m.Teach) -> None:
        if terms.roi is not None:
            checked_roi(terms.roi)
        if terms.add and terms.replace:
            raise NextviewError("add and replace do not go together")
        unsure = terms.replace or terms.add or self._watcher.stale
        check_untaught(self._watcher.library, terms.name, terms.pose, unsure, '"replace": true')

    async def teach(self, terms: m.Teach, run: Run) -> None:
        def on_view(frame: Frame, share: float) -> None:
            run.progress = round(0.95 * share, 3)
            self._on_progress()
            self._previews.show(frame, self._watcher.library)

        spun = await spin(self._rig, terms.name, on_view)
        await self._store(terms, spun.source, run, spun.start_deg, spun.notes)

    async def teach_files(self, terms: m.Teach, source: Source, reworded: Callable[[str], str], run: Run) -> None:
        try:
            await self._store(terms, source, run)
        except NextviewError as error:
            raise NextviewError(reworded(str(error))) from None
        run.notes = tuple(map(reworded, run.notes))

    async def _store(
        self, terms: m.Teach, source: Source, run: Run, start_deg: float = 0.0, notes: tuple[str, ...] = ()
    ) -> None:
        with contextlib.suppress(NextviewError):  # the present library need not suit the method yet
            await self.prepare()
        run.progress = 1
        reference_deg = start_deg + terms.reference_yaw_deg
        options = {
            "resting_pose": terms.pose,
            "replace": terms.replace,
            "reference_yaw_deg": reference_deg,
            "roi": terms.roi,
            "add": terms.add,
            "name": terms.name,
        }
        advice = await self._worker.call("teach", self._watcher.library, source, options, patient=True)
        run.notes = (*notes, *(each.text for each in advice))
        await self._watcher.refreshed()

    async def forget(self, terms: m.Forget) -> None:
        await asyncio.to_thread(teaching.forget, self._config.library, terms.name, resting_pose=terms.pose)
        await self._watcher.refreshed()

    async def mark(self, terms: m.MarkPlace) -> None:
        new = [Mark(terms.rule, terms.angle_deg, terms.box)] if terms.box else []
        await asyncio.to_thread(
            mark, self._config.library, terms.name, *new, resting_pose=terms.pose, clear=terms.clear
        )
        await self._watcher.refreshed()

    def _names(self) -> tuple[str, ...]:
        if not self._watcher.library.entries:
            raise NextviewError("the library is empty; teach an object first")
        return self._watcher.library.names
