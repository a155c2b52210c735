"""Files that an earlier nextview wrote must always open. A new format gets a new folder; these are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

from nextview import Library, Request, identify, read_image
from nextview.rig import RecordedRun


@pytest.fixture
def saved(tmp_path):
    """Two objects that the simulator taught, and a run that the daemon recorded. A copy, since a run writes a cache."""
    return shutil.copytree(Path(__file__).parents[2] / "data" / "format-1", tmp_path / "saved")


def test_a_library_in_format_1_opens_whole(saved):
    library = Library.open(saved / "library")
    assert library.names == ("blue-carton-0", "cream-teapot-1")
    for entry in library.entries:
        assert [photo.angle_deg for photo in entry.photos] == list(range(0, 360, 30))
        assert {read_image(library.folder(entry) / photo.file).shape for photo in entry.photos} == {(72, 96, 3)}


def test_a_run_in_format_1_opens_whole(saved):
    run = RecordedRun(saved / "recording")
    viewpoints = run.setup.layout.viewpoints
    assert [viewpoint.angle_deg for viewpoint in viewpoints] == list(range(0, 360, 30))
    assert run.request.max_error == 3e-5
    assert [run.frame(run.reach(viewpoint)).colour.shape for viewpoint in viewpoints[:3]] == [(72, 96, 3)] * 3


def test_a_run_in_format_1_gives_the_recorded_object(saved):
    events = map(json.loads, (saved / "recording" / "events.jsonl").read_text("utf-8").splitlines())
    (recorded,) = (event["decision"]["object"] for event in events if "decision" in event)
    (decision,) = identify(saved / "library", saved / "recording", request=Request(max_error=0.01))
    assert (decision.outcome, decision.object) == ("identified", recorded)
