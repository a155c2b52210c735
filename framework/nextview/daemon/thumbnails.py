"""A picture of an object that was taught from a mesh or a cloud, and so has no photo."""

import numpy as np

from nextview.base.arrays import Image
from nextview.geometry import Surface, drawable, look_at, unit
from nextview.render import Light, Model, Pinhole, Scene, expose

_MAX_FACES = 100_000  # Embree holds the GIL while it builds, so a larger mesh is drawn from some of its vertices
_POINTS = 20_000
_FIELD_DEG = 25.0
_FROM = (0.35, -0.85, 0.4)
_BACKDROP = 0.8


def portrait(surface: Surface, width: int) -> Image:
    """The whole object, from the front and a little above, on a light backdrop."""
    if surface.faces is None or len(surface.faces) > _MAX_FACES:
        surface = drawable(Surface(surface.vertices[:: len(surface.vertices) // _POINTS + 1]))
    model = Model(surface)
    middle = model.box.mean(0)
    distance_m = 1.05 * np.linalg.norm(surface.vertices - middle, axis=1).max() / np.sin(np.radians(_FIELD_DEG / 2))
    camera = Pinhole.of(width, width * 3 // 4, _FIELD_DEG, look_at(middle + distance_m * unit(_FROM), middle))
    backdrop = np.full((camera.height, camera.width, 3), _BACKDROP, np.float32)
    return expose(Scene([(model, np.eye(4))]).draw(camera, Light(shadows=False), backdrop), np.random.default_rng(0))
