"""The paper's database of models, B_1."""

from collections.abc import Collection

from nextview import Library, geometry, unknown_name
from nextview.render import Model
from nextview_plugins.papers.atanasov import sensor


class Models:
    """The library's surfaces, and then two composites, unless `clutter` names taught ones."""

    def __init__(self, library: Library, clutter: Collection[str]) -> None:
        for name in set(clutter) - set(library.names):
            raise unknown_name("object", name, library.names)
        self._library, self.clutter = library, clutter
        self.entries = [index for index, entry in enumerate(library.entries) if entry.surface]

    def __len__(self) -> int:
        return len(self.entries) + 2 * (not self.clutter)

    def meshes(self) -> list[Model]:
        entries = (self._library.entries[index] for index in self.entries)
        paths = (self._library.folder(entry) / str(entry.surface) for entry in entries)
        return [*(sensor.standing(geometry.Surface.load(path)) for path in paths), *sensor.composites()][: len(self)]
