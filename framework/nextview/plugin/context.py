"""What a perception plugin is given when it is built."""

import hashlib
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import attrs

from nextview.base.errors import NextviewError, PluginError, SceneChanged, cause_of
from nextview.base.images import read_image
from nextview.core.belief import UNKNOWN
from nextview.core.contracts import Extractor, Matcher, State
from nextview.core.matches import Match
from nextview.core.views import Frame, Sighting, Viewpoint
from nextview.library.store import Arrays, Entry, Library
from nextview.plugin import checks
from nextview.plugin.registry import FAILURES, Plugin, Registry

T = TypeVar("T")
M = TypeVar("M", bound=Match)


def call(plugin: Plugin, function: Callable[..., T], *arguments: object, passing: type[Exception] = NextviewError) -> T:
    """Call into a plugin, and name it if it fails."""
    try:
        return function(*arguments)
    except PluginError as error:  # about a neighbour
        raise PluginError(f"{plugin} cannot go on: {error}") from error
    except (NextviewError, passing):
        raise
    except FAILURES as error:
        raise PluginError(f"{plugin} failed: {cause_of(error)}") from error


@attrs.frozen(eq=False)
class Features(Generic[T]):
    """One extractor's features: computed once for a sighting, and cached on disk for the library's photos."""

    plugin: Plugin
    key: str  # differs with the extractor, its code and its settings; for cache keys
    gives: type[T]
    _extractor: Extractor
    _library: Library

    def of(self, sighting: Sighting) -> T:
        return sighting.once(self.key, lambda: self._extract(sighting))

    def taught(self, entry: Entry) -> list[T]:
        """The features of each of an entry's photos."""

        def extract_all() -> Arrays:
            arrays: dict[str, Any] = {}
            for index, photo in enumerate(entry.photos):
                frame = Frame(read_image(self._library.folder(entry) / photo.file))
                features: Any = self._extract(Sighting(frame, Viewpoint(index, photo.angle_deg)))
                arrays |= {f"{index}.{name}": array for name, array in attrs.asdict(features).items()}
            return arrays

        arrays = self._library.cached(entry, self.key, extract_all)
        gives: Any = self.gives
        fields = attrs.fields_dict(gives)
        return [gives(**{name: arrays[f"{index}.{name}"] for name in fields}) for index in range(len(entry.photos))]

    def _extract(self, sighting: Sighting) -> T:
        return checks.features(self.plugin, call(self.plugin, self._extractor.extract, sighting), self.gives)


@attrs.frozen(eq=False)
class Matches(Generic[M]):
    """A matcher, asked once for each sighting."""

    plugin: Plugin
    settings: Any
    matcher: Matcher
    key: str  # differs with the matcher, its code, its settings and its extractors; for cache keys
    _library: Library
    _plain: bool  # the caller takes any `Match`, and so none that is without an entry
    _methods_own: bool  # the one whose matches a tracker shares out

    def of(self, sighting: Sighting, state: State) -> tuple[M, ...]:
        """Best first. If the tracker has shared a frame's matches out among regions, the sighting's share."""
        found = sighting.region.matches if self._methods_own else None
        if found is None:
            found = sighting.once(self.key, lambda: self.checked(lambda: self.matcher.match(sighting, state)))
        return cast(tuple[M, ...], tuple(each for each in found if not (self._plain and each.entry == UNKNOWN)))

    def checked(self, find: Callable[[], Iterable[Match]]) -> tuple[M, ...]:
        """What a call into the matcher gives, best first. A failure names the plugin."""
        found = call(self.plugin, lambda: list(find()), passing=SceneChanged)
        found = [checks.match(self.plugin, each, self.matcher.gives, len(self._library.entries)) for each in found]
        return cast(tuple[M, ...], tuple(sorted(found, key=lambda each: -each.score)))


@attrs.frozen(eq=False)
class Context:
    library: Library
    registry: Registry = attrs.Factory(Registry.installed)
    _extractor_settings: Mapping[str, Mapping[str, Any]] = attrs.Factory(dict)
    _folder: Path = Path()
    for_runs: bool = True  # False when a plugin is built only for its advice, and so need not warm up
    _matcher: tuple[Plugin, Any] | None = None  # with its settings
    _shared: dict[Hashable, Any] = attrs.field(factory=dict, init=False)
    _extractors: list[tuple[str, str]] = attrs.field(factory=list, init=False)  # each one given out, and its key
    matcher_keys: set[str] = attrs.field(factory=set, init=False)  # of those that `matches` has given out

    @property
    def extractors(self) -> tuple[str, ...]:
        """The names of the extractors that `features` has given out."""
        return tuple(dict(self._extractors))

    @property
    def keys(self) -> list[str]:
        """Those of the extractors and matchers that have been built; for cache keys."""
        return sorted({key for _, key in self._extractors} | self.matcher_keys)

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build something costly once, for all the plugins of a method."""
        if key not in self._shared:
            self._shared[key] = build()
        found: T = self._shared[key]
        return found

    def features(self, extractor: str, needs: type[T], **changes: Any) -> Features[T]:
        """The named extractor, which must give features of the class `needs`.

        `changes` override its settings for this caller alone. Those that it does not have are left out.
        """
        plugin = self.registry.plugin("extractor", extractor)
        changes = {name: changes[name] for name in attrs.fields_dict(plugin.settings_class()) if name in changes}
        values = {**self._extractor_settings.get(extractor, {}), **changes}
        settings = plugin.configure(values, self._folder, f"extractor.{extractor}")
        built = self.shared(("extractor", extractor, repr(changes)), lambda: plugin.build(settings, self))
        if not isinstance(built, Extractor) or not isinstance(built.gives, type) or not attrs.has(built.gives):
            raise PluginError(f"{plugin} is not an Extractor: it needs `extract`, and an attrs class as `gives`")
        gives: type = built.gives
        if not issubclass(gives, needs):
            raise PluginError(f"{plugin} gives {gives.__name__}, but {needs.__name__} are needed here")
        key = f"{plugin.package} {plugin.name} {code_digest(built)} {settings!r}"
        self._extractors.append((plugin.name, key))
        return Features(plugin, key, gives, built, self.library)

    def matches(self, needs: type[M], otherwise: str | None = None, **changes: Any) -> Matches[M]:
        """The method's matcher, which must give matches of the class `needs`.

        If it gives no such matches, the matcher named by `otherwise` runs beside it. `changes`, other than those that
        are None, override the matcher's settings for this caller alone.
        """
        chosen = self._matcher
        if otherwise and not (
            chosen and (chosen[0].name == otherwise or issubclass(self._built(*chosen)[0].gives, needs))
        ):
            chosen = (plugin := self.registry.plugin("matcher", otherwise)), plugin.configure({})
        if chosen is None:
            raise PluginError("the method has no matcher; choose one with matcher.name")
        plugin, settings = chosen
        if changes := {name: value for name, value in changes.items() if value is not None}:
            settings = plugin.configure(attrs.asdict(settings) | changes, self._folder)
        built, key = self._built(plugin, settings)
        self.matcher_keys.add(key)
        if not issubclass(built.gives, needs):
            raise PluginError(f"{plugin} gives {built.gives.__name__}, but {needs.__name__} is needed here")
        return Matches(plugin, settings, built, key, self.library, needs is Match, (plugin, settings) == self._matcher)

    def _built(self, plugin: Plugin, settings: object) -> tuple[Matcher, str]:
        """A matcher, and its key."""

        def build() -> tuple[Matcher, str]:
            before, built = len(self._extractors), plugin.build(settings, self)
            if not (isinstance(built, Matcher) and isinstance(built.gives, type) and issubclass(built.gives, Match)):
                raise PluginError(f"{plugin} is not a Matcher: it needs `match`, and a class of `Match` as `gives`")
            return built, f"{plugin} {code_digest(built)} {settings!r} {[key for _, key in self._extractors[before:]]}"

        return self.shared((str(plugin), repr(settings)), build)


def code_digest(part: object) -> str:
    """For cache keys: differs once a plugin's module is edited or upgraded."""
    file = Path(getattr(sys.modules.get(type(part).__module__), "__file__", None) or "")
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12] if file.is_file() else ""
