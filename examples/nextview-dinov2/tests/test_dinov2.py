"""These download facebook/dinov2-small, once."""

import subprocess
import sys
from typing import ClassVar

import numpy as np
import pytest
import transformers

from nextview import Context, Frame, NextviewError, Sighting, Viewpoint, read_image
from nextview.testing import ExtractorSuite
from nextview_dinov2 import PLUGIN

pytest_plugins = ["nextview.testing.fixtures"]


class TestConformance(ExtractorSuite):
    plugin = PLUGIN
    settings: ClassVar = {"cells": 8}


def cells(sim_rig, image, **settings):
    extractor = PLUGIN.build(PLUGIN.configure(settings), Context(sim_rig.library))
    return extractor.extract(Sighting(Frame(image), Viewpoint(0, 0.0))).descriptors


@pytest.fixture
def photo(sim_rig):
    entry = sim_rig.library.entries[0]
    return read_image(sim_rig.library.folder(entry) / entry.photos[0].file)


def test_cells_move_with_the_image(sim_rig, photo):
    before, after = (cells(sim_rig, image, cells=16) for image in (photo, np.roll(photo, 40, axis=1)))
    assert before.shape == (12, 16, 384)
    alike = [(np.roll(before, shift, axis=1) * after).sum(axis=2)[4:8, 8:12].mean() for shift in range(5)]
    assert np.argmax(alike) == 2  # a cell is 20 pixels wide


def test_a_folder_gives_what_the_hub_gives(sim_rig, photo, tmp_path):
    transformers.AutoModel.from_pretrained("facebook/dinov2-small").save_pretrained(tmp_path)
    from_folder = cells(sim_rig, photo, cells=4, folder=str(tmp_path), model="unused")
    np.testing.assert_allclose(from_folder, cells(sim_rig, photo, cells=4), atol=1e-5)


def test_a_folder_without_a_model_is_named(sim_rig, photo, tmp_path):
    with pytest.raises(NextviewError, match=r"must hold a model's config\.json"):
        cells(sim_rig, photo, folder=str(tmp_path))


def test_the_default_likelihood_takes_it(sim_rig):
    run = sim_rig.run(sim_rig.recogniser(PLUGIN, cells=12), occluders=3)
    assert run.decisions[0].object == run.truth[0]["object"]


def test_listing_it_and_checking_its_settings_import_no_torch():
    code = "import sys, nextview; nextview.Registry.installed().plugin('extractor', 'dinov2').configure({})"
    assert subprocess.check_output([sys.executable, "-c", f"{code}; print('torch' in sys.modules)"]).strip() == b"False"
