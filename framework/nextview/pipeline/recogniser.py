"""A method, made ready for a library and a camera."""

import functools
from collections.abc import Iterable

import attrs

from nextview.base.errors import NextviewError
from nextview.base.logs import get_logger
from nextview.core.contracts import Advice
from nextview.core.messages import InspectionRequest, Request
from nextview.core.views import Setup
from nextview.library.damage import Damage
from nextview.library.store import Entry, Library
from nextview.pipeline.coverage import Coverage, Unseen
from nextview.pipeline.inspection import Inspection
from nextview.pipeline.joint_search import JointSearch
from nextview.pipeline.search import Search
from nextview.pipeline.stages import Stages
from nextview.plugin.method import MethodChoice
from nextview.plugin.registry import Registry

AnySearch = Search | JointSearch | Inspection


class Recogniser(Stages):
    """A method, built on one snapshot of a library. It serves any number of runs.

    Where a depth camera meets a library with both meshes and photos, the method's variant for photos runs beside it.
    """

    def __init__(
        self,
        library: Library,
        method: MethodChoice | str = "default",
        *,
        has_depth: bool = False,
        registry: Registry | None = None,
        ready: bool = True,
    ) -> None:
        self._choice = choice = MethodChoice(method) if isinstance(method, str) else method
        registry = registry or Registry.installed()
        self.damage = Damage.of(library)
        self.library = library = self.damage.rest
        if self.damage and not library.entries:
            raise NextviewError(str(self.damage))
        if self.damage and ready:
            get_logger().warning(str(self.damage))
        self.coverage = coverage = Coverage.of(library, choice, has_depth, registry)
        if not coverage.searched.entries:
            coverage.choice.resolve(registry, coverage.sensor)
            if not library.entries:
                raise NextviewError(f"the library {library.path} is empty; add an object with: nextview teach")
            needed = "meshes" if coverage.sensor == "depth" else "photos"
            raise NextviewError(f"method {choice.name!r} needs objects taught from {needed}; {library.path} has none")
        super().__init__(coverage.searched, coverage.choice, coverage.sensor, registry, ready)
        self._told = set[Unseen]()
        if ready:
            _ = self._for_photos

    @functools.cached_property
    def _for_photos(self) -> Stages | None:
        choice, context = self.coverage.photo_choice, self.context
        return Stages(self.coverage.others, choice, "colour", context.registry, context.for_runs) if choice else None

    @property
    def variants(self) -> tuple[Stages, ...]:
        return (self, self._for_photos) if self._for_photos else (self,)

    @property
    def extractors(self) -> tuple[str, ...]:
        """The extractors that the method has built. They differ from its settings where it had to fall back."""
        return tuple(dict.fromkeys(name for each in self.variants for name in each.context.extractors))

    def advise(self, entries: Iterable[Entry]) -> list[Advice]:
        """What the likelihoods have to say about those of the entries that are whole."""
        entries = list(entries)
        beside = any(not entry.surface for entry in entries) and self._for_photos
        return super().advise(entries) + (beside.advise(entries) if beside else [])

    @functools.cached_property
    def for_inspecting(self) -> Stages:
        """The variant for photos, over every object that has them."""
        if self.method.sensor == "colour":
            return self
        library, registry = self.library, self.context.registry
        if not (entries := tuple(entry for entry in library.entries if entry.photos)):
            raise NextviewError(f"inspection needs objects taught from photos; {library.path} has none")
        choice = self._choice.by_sensor(registry).get("colour", self._choice)
        return Stages(attrs.evolve(library, entries=entries), choice, "colour", registry, self.context.for_runs)

    def search(self, setup: Setup, request: Request) -> AnySearch:
        if isinstance(request, InspectionRequest):
            request.check_objects(self.damage.library.names)
            stages = self.for_inspecting
            whole = not self.damage and len(stages.context.library.entries) == len(self.library.entries)
            return Inspection(stages, setup, request, None if whole else "has no readable photos")
        if self.method.sensor == "depth" and not setup.has_depth:
            raise NextviewError(f"objects taught from meshes need depth frames, with method {self.method.name!r}")
        request.check_objects(self.damage.library.names)
        unseen = self.coverage.unseen(setup.layout)
        if unseen:
            self._tell(unseen)
        missing = "this rig cannot see" if unseen else "cannot be read" if self.damage else None
        search = Search(self, setup, request, missing)
        if unseen or not self._for_photos:
            return search
        return JointSearch(Search(self._for_photos, setup, request, missing), search, self.library.names, self._tell)

    def _tell(self, unseen: Unseen) -> None:
        if unseen not in self._told:
            self._told.add(unseen)
            get_logger().warning(str(unseen))
