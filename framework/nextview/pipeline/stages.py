"""One variant of a method, built."""

import functools
from collections.abc import Iterable

from nextview.base.arrays import Bools
from nextview.base.errors import NextviewError, PluginError
from nextview.base.logs import get_logger
from nextview.core.contracts import (
    Advice,
    Advising,
    Anticipating,
    Gauging,
    Inspector,
    Likelihood,
    Masking,
    Planner,
    Predicting,
    Refiner,
    Tracker,
)
from nextview.core.messages import Request
from nextview.library.store import Entry, Library
from nextview.pipeline.observation_model import Judge, LearntModel
from nextview.pipeline.search import Search
from nextview.plugin.context import Context, call, code_digest
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Kind, Plugin, Registry

_SEEING: tuple[Kind, ...] = ("tracker", "likelihood")
_CONTRACTS: dict[Kind, type] = {"tracker": Tracker, "likelihood": Likelihood, "planner": Planner, "refiner": Refiner}


class Stages:
    """`library` holds only the entries that this variant searches for."""

    def __init__(self, library: Library, choice: MethodChoice, sensor: str, registry: Registry, ready: bool) -> None:
        self.method, parts = choice.resolve(registry, sensor)
        matcher, self._inspector = parts.pop("matcher", None), parts.pop("inspector", None)
        self.context = Context(library, registry, choice.changes.get("extractor", {}), choice.folder, ready, matcher)
        self.plugins = {kind: plugin for kind, (plugin, _) in parts.items()}
        built = {kind: plugin.build(settings, self.context) for kind, (plugin, settings) in parts.items()}
        for kind, part in built.items():
            if not isinstance(part, _CONTRACTS[kind]):
                raise PluginError(f"{self.plugins[kind]} lacks a method of the {_CONTRACTS[kind].__name__} protocol")
        declared = self.method.matcher or any(plugin.matcher for plugin in self.plugins.values())
        if ready and matcher and not declared and not self.context.matcher_keys:
            get_logger().warning(f"{matcher[0]} has no effect, since {self.plugins['likelihood']} asks for no matches")
        self.tracker: Tracker = built["tracker"]
        self.likelihood: Likelihood = built["likelihood"]
        self.planner: Planner = built["planner"]
        self.refiner: Refiner | None = built.get("refiner")
        seeing = [(str(parts[kind][0]), parts[kind][1], code_digest(built[kind])) for kind in _SEEING]
        self._learn = functools.partial(
            LearntModel,
            library,
            (seeing, self.context.keys, choice.changes.get("extractor"), choice.changes.get("matcher")),
            functools.partial(_judge, library, choice, sensor, registry),
            self.method.sensor == "depth",
        )
        if (
            ready
            and isinstance(self.planner, Anticipating)
            and self.planner.needs_observation_model
            and not isinstance(self.likelihood, Predicting)
        ):
            _ = self.learnt_model

    @functools.cached_property
    def learnt_model(self) -> LearntModel:
        """Learnt at the start for a planner that has `needs_observation_model`, and otherwise when first asked for."""
        return self._learn()

    @functools.cached_property
    def inspector(self) -> tuple[Plugin, Inspector]:
        """Built for the first inspection, so that a rig which only identifies pays nothing."""
        if self._inspector is None:
            raise NextviewError(f"method {self.method.name!r} has no inspector; choose one with inspector.name")
        plugin, settings = self._inspector
        if not isinstance(built := plugin.build(settings, self.context), Inspector):
            raise PluginError(f"{plugin} lacks a method of the Inspector protocol")
        return plugin, built

    def smallest_fault_px(self, samples: tuple[Entry, ...]) -> float | None:
        """None if the inspector does not say, or would find no mark."""
        plugin, inspector = self.inspector
        if not isinstance(inspector, Gauging):
            return None
        return call(plugin, lambda: (width := inspector.smallest_fault_px(samples)) and round(float(width), 1))

    def advise(self, entries: Iterable[Entry]) -> list[Advice]:
        """What the likelihood has to say about those of the entries that it has, whole."""
        likelihood, usable = self.likelihood, set(self.context.library.entries)
        if not isinstance(likelihood, Advising) or not (whole := [entry for entry in entries if entry in usable]):
            return []
        return call(self.plugins["likelihood"], lambda: list(likelihood.advise(whole)))

    def masks(self, entry: Entry) -> dict[float, Bools]:
        """By angle, what the likelihood takes for the object in an entry's photos. Empty if it does not say."""
        likelihood = self.likelihood
        if not isinstance(likelihood, Masking) or entry not in self.context.library.entries:
            return {}
        return call(self.plugins["likelihood"], lambda: dict(likelihood.masks(entry)))


def _judge(library: Library, choice: MethodChoice, sensor: str, registry: Registry) -> Judge:
    stages = Stages(library, choice, sensor, registry, ready=False)
    return lambda setup, frame: Search(stages, setup, Request()).glance(frame)
