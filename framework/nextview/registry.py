"""Finds plugins and methods through pluggy and the `nextview` entry-point group."""

import importlib.metadata
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args

import attrs
import pluggy

from nextview.errors import NextviewError, PluginError
from nextview.settings import NoSettings, structure, unknown_name

Kind = Literal["camera", "positioner", "tracker", "extractor", "likelihood", "planner", "refiner"]
KINDS: tuple[Kind, ...] = get_args(Kind)

hookimpl = pluggy.HookimplMarker("nextview")


@attrs.frozen
class Plugin:
    """One extension. nextview calls `factory(settings, context)`.

    `factory` and `settings` may be given as "module:name", so that nothing is imported until it is used.
    """

    kind: Kind = attrs.field(validator=attrs.validators.in_(KINDS))
    name: str
    factory: Callable[..., Any] | str
    settings: type | str = NoSettings
    summary: str = ""
    package: str = ""  # the distribution, filled in by the registry

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} (from {self.package})"

    def settings_class(self) -> type:
        found: type = self._load(self.settings)
        return found

    def configure(self, values: Mapping[str, Any], folder: Path = Path(), where: str = "") -> Any:
        """Validate a user's values against the settings class."""
        return structure(self.settings_class(), values, where or self.kind, folder)

    def build(self, settings: object, context: object) -> Any:
        try:
            return self._load(self.factory)(settings, context)
        except NextviewError:
            raise
        except Exception as error:
            raise PluginError(f"{self} failed to start: {error!r}") from error

    def _load(self, target: Any) -> Any:
        try:
            return pkgutil.resolve_name(target) if isinstance(target, str) else target
        except NextviewError:
            raise
        except Exception as error:
            raise PluginError(f"{self} failed to import: {error!r}") from error


@attrs.frozen
class Method:
    """A named choice of plugins. One name may have a variant for each sensor."""

    name: str
    tracker: str
    likelihood: str
    planner: str
    refiner: str | None = None
    max_error: float = 0.01
    sensor: Literal["colour", "depth"] = "colour"
    settings: Mapping[str, Mapping[str, Any]] = attrs.Factory(dict)  # by kind, such as {"planner": {...}}
    summary: str = ""
    package: str = ""

    @property
    def kind(self) -> str:
        return "method"


class _Hooks:
    @pluggy.HookspecMarker("nextview")
    def nextview_plugins(self) -> Iterable[Plugin | Method]:
        """The plugins and methods that a package offers."""
        return ()


@attrs.frozen
class Registry:
    """Everything installed. A broken package is listed in `faults`, and stops only those who ask for it."""

    items: tuple[Plugin | Method, ...]
    faults: tuple[str, ...] = ()

    @classmethod
    def installed(cls, *more: Plugin | Method) -> "Registry":
        """What the entry points offer, and `more`, for plugins that are not in a package yet."""
        items = [attrs.evolve(item, package=item.package or "this program") for item in more]
        faults = []
        for entry in importlib.metadata.entry_points(group="nextview"):
            package = entry.dist.name if entry.dist else entry.module
            manager = pluggy.PluginManager("nextview")
            manager.add_hookspecs(_Hooks)
            try:
                manager.register(entry.load(), entry.name)
                manager.check_pending()
                items += [
                    attrs.evolve(item, package=package) for offer in manager.hook.nextview_plugins() for item in offer
                ]
            except Exception as error:
                faults.append(f"package {package} ({entry.value}) failed to load: {error!r}")
        return cls(tuple(items), tuple(faults))

    def plugin(self, kind: Kind, name: str) -> Plugin:
        found = self._only(self._named(kind, name))
        assert isinstance(found, Plugin)
        return found

    def method(self, name: str, sensor: str = "colour") -> Method:
        """The variant for `sensor` where there are several."""
        variants = [item for item in self._named("method", name) if isinstance(item, Method)]
        found = self._only([method for method in variants if method.sensor == sensor] or variants)
        assert isinstance(found, Method)
        return found

    def _named(self, kind: str, name: str) -> list[Plugin | Method]:
        if found := [item for item in self.items if (item.kind, item.name) == (kind, name)]:
            return found
        error = unknown_name(kind, name, {item.name for item in self.items if item.kind == kind})
        raise PluginError(f"{error} Note: {'; '.join(self.faults)}") if self.faults else error

    @staticmethod
    def _only(found: Iterable[Plugin | Method]) -> Plugin | Method:
        first, *others = found
        if others:
            packages = " and ".join(item.package for item in (first, *others))
            raise PluginError(f"{first.kind} {first.name!r} is offered by {packages}; rename or uninstall one")
        return first
