"""A rig's config: one TOML file."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from nextview.base.documents import parse_toml
from nextview.base.errors import NextviewError, PluginError
from nextview.base.settings import setting, structure, unknown_name
from nextview.core.messages import Request
from nextview.core.views import Layout
from nextview.dashboard.settings import WebSettings
from nextview.library.store import Library
from nextview.mqtt import BrokerSettings
from nextview.pipeline.coverage import Coverage, Unseen
from nextview.plugin.method import PARTS, SENSORS, MethodChoice
from nextview.plugin.registry import Kind, Plugin, Registry
from nextview.rig import Calibration, Camera, DriverContext, Positioner, Rig, Timeouts
from nextview.rig.devices import Ask, nobody

MAX_CONFIG_BYTES = 1_000_000

Table = Mapping[str, Any]


@attrs.frozen
class RecordSettings:
    path: Path = setting(doc="The folder that gets a recording of each run.")
    quota_mb: float = setting(1000.0, doc="The oldest recordings are deleted to stay under this size.", low=0.001)


@attrs.frozen
class HandsFreeSettings:
    enabled: bool = setting(False, doc="Start one run for each newly placed object. The table then moves unasked.")
    inspect: bool = setting(False, doc="Those runs inspect the part, and do not only identify it.")
    still_s: float = setting(1.0, doc="How long the scene must be still first.", low=0.1)
    changed_share: float = setting(0.005, doc="The share of the frame that counts as a change.", low=0.0001, high=0.5)


@attrs.frozen
class Config:
    library: Path = setting(doc="The library's folder.")
    camera: Table = setting(doc="`driver`, and that driver's settings.")
    rig: str = setting("rig", doc="The rig's name in topics and decisions: letters, digits, spaces, `_`, `-` and `.`.")
    method: str = setting("default", doc="One of the methods that `nextview plugins` lists.")
    fixed_camera: bool = setting(False, doc="The camera has not moved since teaching, so size tells objects apart.")
    on_the_move: bool = setting(
        True, doc="Take views while the table turns, where `calibrate` has found that the rig can. If false, it stops."
    )
    calibration: Path | None = setting(
        None, doc="The folder that `calibrate` writes. Left out, NAME.calibration beside NAME.toml."
    )
    state: Path | None = setting(
        None,
        doc="The folder for RIG.journal, which keeps request ids and results, and RIG.position, which keeps a table's "
        "zero and alarm. Left out, the config's own folder; under systemd the journal goes to the StateDirectory.",
    )
    positioner: Table | None = setting(
        None, doc="`driver`, and its settings. Optional with a recording or the simulator."
    )
    mqtt: BrokerSettings = setting(BrokerSettings(), doc="The broker.")
    web: WebSettings = setting(WebSettings(), doc="The dashboard.")
    identify: Request = setting(Request(), doc="The terms of a run whose request does not give them.")
    hands_free: HandsFreeSettings = setting(HandsFreeSettings(), doc="Runs that start by themselves.")
    record: RecordSettings | None = setting(None, doc="Recording of runs. Left out, nothing is recorded.")
    timeouts: Timeouts = setting(Timeouts(), doc="How long anything may take before it counts as hung.")
    tracker: Table = setting(attrs.Factory(dict), doc="`name` swaps the method's tracker; other keys are its settings.")
    likelihood: Table = setting(attrs.Factory(dict), doc="The same, for the likelihood.")
    planner: Table = setting(attrs.Factory(dict), doc="The same, for the planner.")
    matcher: Table = setting(attrs.Factory(dict), doc="The same, for the matcher.")
    refiner: Table = setting(attrs.Factory(dict), doc="The same, for the refiner.")
    inspector: Table = setting(attrs.Factory(dict), doc="The same, for the inspector.")
    extractor: Mapping[str, Table] = setting(
        attrs.Factory(dict), doc="[extractor.NAME] holds that extractor's settings."
    )

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w .-]{0,63}", self.rig):
            raise NextviewError(f"rig must be 1 to 64 letters, digits, spaces, _, - or ., unlike {self.rig!r:.70}")


@attrs.frozen
class RigFile:
    """A config, where it came from, and what it builds."""

    config: Config
    path: Path
    registry: Registry = attrs.Factory(Registry.installed)

    @classmethod
    def load(cls, path: str | Path, registry: Registry | None = None) -> "RigFile":
        """Read and check everything, the drivers' and plugins' settings included. No device is touched."""
        path = Path(path).expanduser()
        try:
            if path.stat().st_size > MAX_CONFIG_BYTES:
                raise NextviewError(f"a config may have at most {MAX_CONFIG_BYTES} bytes")
            config = structure(Config, _parsed(path.read_text("utf-8-sig")), folder=path.parent)
            loaded = cls(config, path, registry or Registry.installed())
            loaded.check()
        except OSError as error:
            raise NextviewError(f"cannot read {path}: {error.strerror}; write a config with: nextview init") from None
        except UnicodeError:
            raise NextviewError(f"{path} is not UTF-8 text; save it with the encoding UTF-8") from None
        except NextviewError as error:
            raise type(error)(f"{path}: {error}") from None
        return loaded

    def check(self) -> None:
        self.driver("camera")
        if self.config.positioner is not None:
            self.driver("positioner")
        # Which variants of the method apply is known only once the camera and the library are.
        variants = self.choice.by_sensor(self.registry)
        errors = []
        for sensor in SENSORS:
            try:
                variants.get(sensor, self.choice).resolve(self.registry, sensor)
            except NextviewError as error:
                errors.append(error)
        if len(errors) == len(SENSORS) or (errors and variants):
            raise errors[0]

    @property
    def choice(self) -> MethodChoice:
        changes: dict[str, Table] = {
            kind: table for kind in (*PARTS, "extractor") if (table := getattr(self.config, kind))
        }
        return MethodChoice(self.config.method, changes, self.path.parent)

    @property
    def calibration_folder(self) -> Path:
        return self.config.calibration or self.path.with_suffix(".calibration")

    def unseen(self, library: Library, has_depth: bool, layout: Layout | None) -> Unseen:
        """The library's objects that this rig's runs leave out."""
        return Coverage.of(library, self.choice, has_depth, self.registry).unseen(layout)

    @property
    def journal_path(self) -> Path:
        """Named after the rig, so that a station that was copied from another does not give that one's answers."""
        of_unit = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
        return Path(self.config.state or of_unit or self.path.parent) / f"{self.config.rig}.journal"

    def driver(self, kind: Kind) -> tuple[Plugin, Any]:
        """The camera's or the positioner's plugin, and its settings."""
        values = dict(getattr(self.config, kind))
        if "driver" not in values:
            for key in difflib.get_close_matches("driver", values, n=1):
                raise unknown_name("key", f"{kind}.{key}", [f"{kind}.driver"])
            known = ", ".join(sorted(item.name for item in self.registry.items if item.kind == kind))
            raise NextviewError(f"{kind}.driver is missing; choose from {known}")
        plugin = self.registry.plugin(kind, str(values.pop("driver")))
        return plugin, plugin.configure(values, self.path.parent)

    def device(self, kind: Kind, context: DriverContext) -> Any:
        plugin, settings = self.driver(kind)
        device = plugin.build(settings, context)
        if not isinstance(device, Camera if kind == "camera" else Positioner):
            raise PluginError(f"{plugin} lacks a method of the {kind.title()} protocol")
        return device

    def label(self, kind: Kind) -> str:
        """Names a device's driver and its package."""
        return str(self.driver(kind if getattr(self.config, kind) else "camera")[0])

    def context(self, ask: Ask = nobody, calibration: Calibration | None = None) -> DriverContext:
        calibration = calibration or Calibration.load(self.calibration_folder)
        state = self.config.state or self.path.parent  # never the unit's folder, which `doctor` would not find
        return DriverContext(self.config.rig, ask, self.config.mqtt, calibration, state)

    def rig(self, ask: Ask = nobody, calibration: Calibration | None = None) -> Rig:
        """The rig, not yet open. `calibration` stands in for the stored one."""
        config, context = self.config, self.context(ask, calibration)
        return Rig(
            config.rig,
            self.device("camera", context),
            None if config.positioner is None else self.device("positioner", context),
            calibration=context.calibration,
            fixed_camera=config.fixed_camera,
            on_the_move=config.on_the_move,
            timeouts=config.timeouts,
            labels={"camera": self.label("camera"), "positioner": self.label("positioner")},
        )


def _parsed(text: str) -> dict[str, Any]:
    try:
        return parse_toml(text)
    except ValueError as error:
        hint = ""
        if re.search(r"Unescaped|hex value", str(error)):
            hint = "; put a Windows path in 'single quotes'"
        elif re.search("[\u00a0\u201c\u201d]", text):
            hint = "; replace any non-breaking spaces and curly quotes with plain ones"
        raise NextviewError(f"not valid TOML: {error}{hint}") from None
