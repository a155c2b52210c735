import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from nextview.base.errors import Alarm, NextviewError
from nextview.base.images import encode_image
from nextview.config import RigFile
from nextview.core.views import Layout, Viewpoint
from nextview.daemon.hands_free import hands_free_for
from nextview.daemon.library_watcher import LibraryWatcher
from nextview.daemon.recorder import Recorder
from nextview.daemon.session import to_the_end
from nextview.library.damage import Damage
from nextview.library.rebuilding import unlisted
from nextview.mqtt import Link, available
from nextview.pipeline.recogniser import Recogniser
from nextview.rig import Calibration, Describing, Diagnosing, Mounted, Sweeping, Unlocking
from nextview.rig.checked_camera import CheckedCamera
from nextview.rig.guard import Guard
from nextview.rig.rig import no_positioner
from nextview.vision.frames import picture


def doctor(config: Path, /, *, frame: Path | None = None, unlock: bool = False) -> None:
    """Check a rig's devices, broker and library, and report every fault with its remedy. Stop the daemon first.

    Args:
        config: The rig's TOML file.
        frame: Where to save the test frame, as a PNG. Left out, NAME-frame.png beside NAME.toml.
        unlock: Clear the controller's alarm, and home a table that has a switch. Without this, nothing moves.
    """
    file = RigFile.load(config)
    frame = frame.expanduser() if frame else file.path.with_name(f"{file.path.stem}-frame.png")
    to_the_end(_Doctor(file, frame, unlock).examine())


class _Doctor:
    """Each check returns what it found, or raises. None depends on another's success."""

    def __init__(self, file: RigFile, frame: Path, unlock: bool) -> None:
        self._file, self._config, self._frame, self._unlock = file, file.config, frame, unlock
        self._stack = contextlib.AsyncExitStack()
        self._calibration, self._has_depth = Calibration(), False
        self._mounted: Mounted | None = None
        self._layout: Layout | None = None
        self._notes: list[str] = []

    async def examine(self) -> None:
        checks: dict[str, Callable[[], Awaitable[str]]] = {
            "calibration": self._calibrated,
            "broker": self._broker,
            "camera": self._camera,
            "positioner": self._positioner,
            "library": self._library,
            **({"recording": self._recording} if self._config.record else {}),
        }
        faults = []
        async with self._stack:
            for name, check in checks.items():
                try:
                    print(f"ok     {name}: {await check()}", flush=True)
                except (NextviewError, OSError) as error:
                    faults.append(name)
                    print(f"FAULT  {name}: {error}", flush=True)
        for note in (*self._notes, *self._file.registry.faults, *self._file.registry.clashes):
            print(f"note   {note}")
        if faults:
            raise NextviewError(f"{len(faults)} of {len(checks)} checks failed: {', '.join(faults)}")

    async def _calibrated(self) -> str:
        folder = self._file.calibration_folder
        self._calibration = Calibration.load(folder)
        hands_free_for(self._config, self._calibration)
        return f"in {folder}" if folder.exists() else "none yet; measure a real rig with nextview calibrate"

    async def _broker(self) -> str:
        broker = self._config.mqtt
        await self._stack.enter_async_context(available(broker))
        async with Link(broker) as link:
            await link.first_attempt()
        return f"{broker}" + (" (embedded)" if broker.url is None else "")

    async def _camera(self) -> str:
        camera = self._file.device("camera", self._file.context(calibration=self._calibration))
        self._has_depth, self._mounted = camera.has_depth, camera if isinstance(camera, Mounted) else None
        eye = CheckedCamera(camera, self._config.timeouts, self._calibration, lambda: None, self._file.label("camera"))
        self._stack.push_async_callback(eye.guard.close)
        await eye.guard.ready()
        viewpoint = Viewpoint(0)
        if self._mounted:
            layout = self._layout = (await self._mounted.next_scene()).layout
            viewpoint = await self._mounted.positioner.move(layout.viewpoints[layout.start])
        try:
            await eye.capture(viewpoint)
        finally:
            if eye.last:  # a black frame is worth seeing too
                self._frame.write_bytes(encode_image(picture(eye.last)))
        return f"{_readings(camera)}saved {self._frame}"

    async def _positioner(self) -> str:
        if self._config.positioner is None:
            if self._mounted:
                return "the camera's own"
            raise no_positioner(self._file.registry)
        positioner = self._file.device("positioner", self._file.context(calibration=self._calibration))
        guard = Guard("positioner", positioner, self._config.timeouts, lambda: None, self._file.label("positioner"))
        self._stack.push_async_callback(guard.close)
        faults = []
        try:
            await guard.ready()
        except Alarm as alarm:
            faults.append(str(alarm))
        # Homing with wrong settings could turn the table much too far.
        if self._unlock and isinstance(positioner, Unlocking) and not _diagnoses(positioner, fault=True):
            await guard.unlock()
            faults = []
        self._notes += [f"positioner: {text}" for text in _diagnoses(positioner, fault=False)]
        layout = self._layout = positioner.layout()
        found = f"{_readings(positioner)}{len(layout.viewpoints)} viewpoints"
        table, shutter = positioner.motion if isinstance(positioner, Sweeping) else None, self._calibration.shutter
        if table and shutter and self._config.on_the_move and (motion := shutter.allows(table)):
            found += f", passed at up to {motion.sweep_deg_s:.0f} degrees a second"
        if faults := [*_diagnoses(positioner, fault=True), *faults]:
            raise NextviewError(f"{'; and '.join(faults)} ({found})")
        return found

    async def _library(self) -> str:
        library = LibraryWatcher(self._config.library, lambda: None).library
        if note := unlisted(library):
            raise NextviewError(note)
        if not library.entries:
            return f"{library.path} is empty; add an object with nextview teach --rig"
        file, depth = self._file, self._has_depth
        if damage := await asyncio.to_thread(Damage.of, library, afresh=True):
            raise NextviewError(str(damage))
        recogniser = await asyncio.to_thread(Recogniser, library, file.choice, has_depth=depth, registry=file.registry)
        unseen = file.unseen(library, depth, self._layout)
        ready = f"{len(library.names)} objects, ready for the method {self._config.method}"
        extractors = f", with the extractor {' and '.join(recogniser.extractors)}" * bool(recogniser.extractors)
        return ready + extractors + f"; {unseen}" * bool(unseen)

    async def _recording(self) -> str:
        assert self._config.record
        Recorder(self._config.record)
        return f"into {self._config.record.path}"


def _diagnoses(device: object, fault: bool) -> list[str]:
    return [each.text for each in device.diagnose() if each.fault == fault] if isinstance(device, Diagnosing) else []


def _readings(device: object) -> str:
    return "".join(f"{k} {v}, " for k, v in device.readings().items()) if isinstance(device, Describing) else ""
