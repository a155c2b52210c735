"""Masks, as `library --draw` and the daemon's thumbnails show them."""

import io
import os
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from nextview import Library, Recogniser, read_image
from nextview.cli import main
from support.cans import photo
from support.stations import cans, client, daemon, library, mosquitto

__all__ = ["cans", "client", "daemon", "library", "mosquitto"]

PLUGIN = """
import numpy as np
from nextview import Method, Plugin, hookimpl
from support.scripted import Onward, scripted

Halves = scripted(masks=lambda self, entry: {0.0: np.tile([True, False], (2, 1))})

@hookimpl
def nextview_plugins():
    yield Plugin("likelihood", "halves", Halves)
    yield Plugin("planner", "onward", Onward)
    yield Method("halves", "whole-frame", "halves", "onward")
"""


def test_each_object_gets_a_sheet_with_its_backdrop_dimmed(library, tmp_path, monkeypatch):
    left = np.tile([True, False], (2, 1))
    likelihood = type(Recogniser(Library.open(library), ready=False).likelihood)
    monkeypatch.setattr(likelihood, "masks", lambda _, entry: {0.0: left, 40.0: ~left}, raising=False)
    main(["library", str(library), "--draw", str(tmp_path / "masks")])
    assert sorted(path.stem for path in (tmp_path / "masks").iterdir()) == ["beans-masks", "peas-masks", "soup-masks"]
    sheet = read_image(tmp_path / "masks/peas-masks.png")
    kept = sheet[50:190].sum((0, 2)) / np.hstack([photo("peas", 0), photo("peas", 40)])[50:190].sum((0, 2))
    assert kept[[120, 200, 440, 520]] == pytest.approx([1, 0.35, 0.35, 1], abs=0.02)


def test_the_daemon_takes_a_region_of_interest_and_shows_the_new_objects_mask(daemon, client, library, tmp_path):
    (tmp_path / "halves.py").write_text(PLUGIN)
    (package := tmp_path / "halves-1.dist-info").mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: halves\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[nextview]\nhalves = halves\n")
    daemon({"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, Path(__file__).parents[2])))}, method="halves")
    client.online()
    assert "fractions" in client.ask("teach", name="rice", roi=[0, 0, 320, 240])["error"]
    assert "error" not in client.run("teach", name="rice", roi=[0.2, 0, 0.8, 1])
    (entry,) = (entry for entry in Library.open(library).entries if entry.roi == (0.2, 0, 0.8, 1))
    client.ask("thumbnails", entries=[entry.id])
    thumbnail = np.asarray(PIL.Image.open(io.BytesIO(client.wait(f"image/entry/{entry.id}"))))
    assert thumbnail[10:110, 130:150].mean() < 0.5 * thumbnail[10:110, 10:30].mean()
