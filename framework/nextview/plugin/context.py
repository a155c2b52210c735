"""What a perception plugin is given when it is built."""

import hashlib
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import attrs

from nextview.base.errors import NextviewError, PluginError, SceneChanged
from nextview.base.images import read_image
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
        raise PluginError(f"{plugin} failed: {error!r}") from error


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
    """The method's matcher, asked once for each sighting."""

    plugin: Plugin
    matcher: Matcher
    _library: Library

    def of(self, sighting: Sighting, state: State) -> tuple[M, ...]:
        """Best first. If the tracker has shared a frame's matches out among regions, the sighting's share."""
        if sighting.region.matches is not None:
            return cast(tuple[M, ...], sighting.region.matches)
        return sighting.once(Matches, lambda: self.checked(lambda: self.matcher.match(sighting, state)))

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
    _extractors: dict[str, None] = attrs.field(factory=dict, init=False)

    @property
    def extractors(self) -> tuple[str, ...]:
        """The names of the extractors that `features` has given out."""
        return tuple(self._extractors)

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """Build something costly once, for all the plugins of a method."""
        if key not in self._shared:
            self._shared[key] = build()
        found: T = self._shared[key]
        return found

    def features(self, extractor: str, needs: type[T]) -> Features[T]:
        """The named extractor, which must give features of the class `needs`."""
        plugin = self.registry.plugin("extractor", extractor)
        settings = plugin.configure(self._extractor_settings.get(extractor, {}), self._folder, f"extractor.{extractor}")
        built = self.shared(("extractor", extractor), lambda: plugin.build(settings, self))
        if not isinstance(built, Extractor) or not isinstance(built.gives, type) or not attrs.has(built.gives):
            raise PluginError(f"{plugin} is not an Extractor: it needs `extract`, and an attrs class as `gives`")
        gives: type = built.gives
        if not issubclass(gives, needs):
            raise PluginError(f"{plugin} gives {gives.__name__}, but {needs.__name__} are needed here")
        key = f"{plugin.package} {plugin.name} {code_digest(built)} {settings!r}"
        self._extractors[plugin.name] = None
        return Features(plugin, key, gives, built, self.library)

    def matches(self, needs: type[M]) -> Matches[M]:
        """The method's matcher, which must give matches of the class `needs`."""
        if self._matcher is None:
            raise PluginError("the method has no matcher; choose one with matcher.name")
        plugin, settings = self._matcher
        built = self.shared("matcher", lambda: plugin.build(settings, self))
        if not isinstance(built, Matcher) or not isinstance(built.gives, type):
            raise PluginError(f"{plugin} is not a Matcher: it needs `match`, and a class of `Match` as `gives`")
        if not issubclass(built.gives, needs):
            raise PluginError(f"{plugin} gives {built.gives.__name__}, but {needs.__name__} is needed here")
        return Matches(plugin, built, self.library)


def code_digest(part: object) -> str:
    """For cache keys: differs once a plugin's module is edited or upgraded."""
    file = Path(getattr(sys.modules.get(type(part).__module__), "__file__", None) or "")
    return hashlib.sha256(file.read_bytes()).hexdigest()[:12] if file.is_file() else ""
