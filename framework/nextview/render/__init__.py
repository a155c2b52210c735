"""A ray caster for colour and depth, which needs no display, GPU or system library."""

from nextview.render.casting import warm_up
from nextview.render.model import Model
from nextview.render.pinhole import Pinhole
from nextview.render.scene import Scene, Sight
from nextview.render.sensors import expose, linear, noisy_depth
from nextview.render.shading import Light

__all__ = ["Light", "Model", "Pinhole", "Scene", "Sight", "expose", "linear", "noisy_depth", "warm_up"]
