"""Finds plugins and methods through pluggy and the `nextview` entry-point group."""

import contextlib
import functools
import importlib.metadata
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import attrs
import pluggy
from attrs.validators import deep_iterable, in_, instance_of

from nextview.base.errors import NextviewError, PluginError, cause_of
from nextview.base.logs import get_logger
from nextview.base.settings import NoSettings, structure, unknown_name

Kind = Literal[
    "camera", "positioner", "tracker", "extractor", "matcher", "likelihood", "planner", "refiner", "inspector"
]
KINDS: tuple[Kind, ...] = get_args(Kind)

# What the framework needs of some plugins, so that it need know none by name.
Role = Literal[
    "usual-camera",  # the one that `init` writes, unless told another
    "plays-recordings",  # a camera, with the setting `path`
    "simulator",  # a `Simulated` camera, for `demo`, `evaluate` and the test kit
    "own-positioner",  # a camera that needs none in its config
    "by-hand",  # the positioner of a rig that has no motor
    "needs-broker",  # a positioner for which a single command starts the embedded broker
    "baseline",  # a planner that asks nothing of the likelihood
]

FAILURES = Exception, SystemExit  # a plugin that calls sys.exit must not end the program that loads it
UNPACKAGED = "this program"
_FIRST_CLAIM = UNPACKAGED, "nextview"  # who keeps a name that another package offers too

hookimpl = pluggy.HookimplMarker("nextview")

_loading = threading.RLock()


@attrs.frozen
class Plugin:
    """One extension. nextview calls `factory(settings, context)`.

    `factory` and `settings` may be given as "module:name", so that nothing is imported until it is used.
    """

    kind: Kind = attrs.field(validator=in_(KINDS))
    name: str = attrs.field(validator=instance_of(str))
    factory: Callable[..., Any] | str
    settings: type | str = NoSettings
    summary: str = ""
    package: str = ""  # the distribution, filled in by the registry
    matcher: str | None = None  # the matcher that it works from, unless the method or the user names another
    roles: tuple[Role, ...] = attrs.field(default=(), validator=deep_iterable(in_(get_args(Role))))

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} (from {self.package})"

    def settings_class(self) -> type:
        found = self._load(self.settings)
        if not isinstance(found, type) or not attrs.has(found):
            raise PluginError(f"{self} has settings that are not an attrs class")
        return found

    def configure(self, values: Mapping[str, Any], folder: Path = Path(), where: str = "") -> Any:
        """Validate a user's values against the settings class."""
        settings = self.settings_class()
        try:
            return structure(settings, values, where or self.kind, folder)
        except NextviewError:
            raise
        except FAILURES as error:
            raise PluginError(f"{self} cannot take these settings: {error!r}") from error

    def load(self) -> Callable[..., Any]:
        """The factory, imported."""
        factory: Callable[..., Any] = self._load(self.factory)
        return factory

    def build(self, settings: object, context: object) -> Any:
        factory = self.load()
        try:
            return factory(settings, context)
        except PluginError as error:  # of a neighbour that it asked for
            raise PluginError(f"{self} cannot start: {error}") from error
        except NextviewError:
            raise
        except FAILURES as error:
            raise PluginError(f"{self} failed to start: {cause_of(error)}") from error

    def _load(self, target: Any) -> Any:
        try:
            return pkgutil.resolve_name(target) if isinstance(target, str) else target
        except FAILURES as error:
            cause = error if isinstance(error, NextviewError) else repr(error)
            raise PluginError(f"{self} failed to import: {cause}") from error


@attrs.frozen
class Method:
    """A named choice of plugins. One name may have a variant for each sensor."""

    name: str = attrs.field(validator=instance_of(str))
    tracker: str
    likelihood: str
    planner: str
    refiner: str | None = None
    max_error: float = 0.01
    sensor: Literal["colour", "depth"] = "colour"
    settings: Mapping[str, Mapping[str, Any]] = attrs.Factory(dict)  # by kind, such as {"planner": {...}}
    summary: str = ""
    package: str = ""
    matcher: str | None = None  # left out, the one that its likelihood or tracker names
    yaw_tolerance_deg: float | None = None  # a yaw that may be further out is withheld, unless a request sets its own
    inspector: str | None = None

    @property
    def kind(self) -> str:
        return "method"


class _Hooks:
    @pluggy.HookspecMarker("nextview")
    def nextview_plugins(self) -> Iterable[Plugin | Method]:
        """The plugins and methods that a package offers."""
        return ()


_Item = TypeVar("_Item", Plugin, Method)


@attrs.frozen
class Registry:
    """Everything installed. A broken package is listed in `faults`, and stops only those who ask for it.

    Where packages offer the same name, PACKAGE:NAME picks one. The bare name stays nextview's own, so that installing
    a package never changes a working rig; between other packages it is an error.
    """

    items: tuple[Plugin | Method, ...]
    faults: tuple[str, ...] = ()

    @classmethod
    def installed(cls, *more: Plugin | Method) -> "Registry":
        """What the entry points offer, and `more`, for plugins that are not in a package yet. Those come first."""
        items, faults = [attrs.evolve(item, package=item.package or UNPACKAGED) for item in more], []
        for entry in importlib.metadata.entry_points(group="nextview"):
            package = entry.dist.name if entry.dist else entry.module
            try:
                items += _offered(entry, package)
            except FAILURES as error:
                faults.append(f"package {package} ({entry.value}) failed to load: {' '.join(repr(error).split())}")
        return cls(tuple(items), tuple(faults))

    @property
    def clashes(self) -> tuple[str, ...]:
        """One line for each name that is offered more than once."""
        rivals: dict[tuple[str, ...], list[Plugin | Method]] = {}
        for item in self.items:
            rivals.setdefault((item.kind, item.name, getattr(item, "sensor", "")), []).append(item)
        return tuple(dict.fromkeys(_clash(each) for each in rivals.values() if len(each) > 1))

    def plugin(self, kind: Kind, name: str) -> Plugin:
        return _chosen([item for item in self.named(name, kind) if isinstance(item, Plugin)])

    def in_role(self, role: Role) -> Plugin:
        """The plugin that takes a role. As with names, installing a package does not displace nextview's own."""
        takers = [item for item in self.items if isinstance(item, Plugin) and role in item.roles]
        if not takers:
            raise PluginError("; ".join([f"no installed plugin has the role {role!r}", *self.faults]))
        return next(item for item in takers if _keeper(takers) in (None, item.package))

    def method(self, name: str, sensor: str = "colour") -> Method:
        """The variant for `sensor` where there are several."""
        variants = [item for item in self.named(name, "method") if isinstance(item, Method)]
        return _chosen([method for method in variants if method.sensor == sensor] or variants)

    def named(self, name: str, kind: str | None = None) -> list[Plugin | Method]:
        """All that go by a NAME or a PACKAGE:NAME, of one kind or of any. There is at least one."""
        items = [item for item in self.items if kind in (None, item.kind)]
        if found := [item for item in items if name in (item.name, f"{item.package}:{item.name}")]:
            return found
        error = unknown_name(kind or "plugin", name, {item.name for item in items})
        raise PluginError(f"{error} Note: {'; '.join(self.faults)}") if self.faults else error


@functools.cache
def _offered(entry: importlib.metadata.EntryPoint, package: str) -> tuple[Plugin | Method, ...]:
    manager = pluggy.PluginManager("nextview")
    manager.add_hookspecs(_Hooks)
    with _loading, contextlib.redirect_stdout(sys.stderr):  # a package's prints must not land among the results
        manager.register(entry.load(), entry.name)
        manager.check_pending()
        offers = [item for offer in manager.hook.nextview_plugins() for item in offer]
    if not manager.hook.nextview_plugins.get_hookimpls():
        raise TypeError("it has no function nextview_plugins that is marked with @nextview.hookimpl")
    if not all(isinstance(item, Plugin | Method) for item in offers):
        raise TypeError("nextview_plugins may give only Plugin and Method objects")
    return tuple(attrs.evolve(item, package=package) for item in offers)


def _keeper(rivals: Sequence[Plugin | Method]) -> str | None:
    return next((package for package in _FIRST_CLAIM if any(item.package == package for item in rivals)), None)


def _clash(rivals: Sequence[Plugin | Method]) -> str:
    first, keeper, packages = rivals[0], _keeper(rivals), sorted(item.package for item in rivals)
    remedy = "write " + " or ".join(f"{package}:{first.name}" for package in packages if package != keeper)
    if len(set(packages)) < len(packages):
        remedy = "rename one"
    elif keeper:
        remedy = f"the bare name means {keeper}'s, so rename the other or {remedy}"
    return f"{first.kind} {first.name!r} clashes: it is offered by {' and '.join(packages)}; {remedy}"


def _chosen(rivals: Sequence[_Item]) -> _Item:
    keeper = _keeper(rivals)
    first, *others = [item for item in rivals if keeper in (None, item.package)]
    if others:
        raise PluginError(_clash(rivals))
    if len(rivals) > 1 and keeper != UNPACKAGED:
        _warn_once(_clash(rivals))
    return first


@functools.cache
def _warn_once(text: str) -> None:
    get_logger().warning(text)
