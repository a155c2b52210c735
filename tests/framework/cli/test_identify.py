"""What `identify` prints for people, and what it draws."""

import numpy as np
import pytest

from nextview import Decision, Registry, read_image
from nextview.cli import main
from nextview.cli.output import describe
from support.cans import teach_cans, write_spin
from support.scripted import registry, scripted


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("identify")
    teach_cans(folder / "library", ["beans", "peas"])
    write_spin(folder / "a: case?", "peas")
    return folder


@pytest.fixture
def identify(folder, monkeypatch):
    def run(likelihood, *options):
        monkeypatch.undo()
        offered = registry(likelihood, yaw_tolerance_deg=15)
        monkeypatch.setattr(Registry, "installed", lambda: offered)
        main(
            ["identify", str(folder / "library"), str(folder / "a: case?"), "--method", "scripted", *map(str, options)]
        )

    return run


def frames(self, state):
    return (each.frame.colour for each in state.tracks[0].sightings)


def test_an_undecided_line_gives_the_guess_and_the_reason(identify, capsys):
    identify(scripted(0, 0, 0, 1, 0), "--max-views", 1)
    assert capsys.readouterr().out.endswith("; guess peas at yaw 180.0 deg; 1 view; out of views\n")


def test_a_sure_name_says_when_its_yaw_is_not(identify, capsys):
    identify(scripted(0, 0, 20, 20, 0))
    assert "peas; confidence 1.000; yaw not sure; 36% seen; 4 views\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("fields", "said"), [({"symmetry": 0}, "1.000; round;"), ({"position_m": (0, 0, 0)}, "1.000; pose not sure;")]
)
def test_a_round_object_has_no_yaw_to_doubt_and_a_mesh_has_a_pose(fields, said):
    assert said in describe(Decision("case", 0, "identified", "tin", 1.0, **fields))


def test_it_draws_each_view_and_overwrites_nothing(identify, folder, tmp_path):
    (tmp_path / "a_case_-view-01.png").write_text("mine")
    identify(scripted(draw=frames), "--max-views", 2, "--draw", tmp_path)
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        f"a_case_-view-{end}.png" for end in ("01(2)", "01", "02")
    ]
    assert (tmp_path / "a_case_-view-01.png").read_text() == "mine"
    assert np.array_equal(read_image(tmp_path / "a_case_-view-02.png"), read_image(folder / "a: case?" / "020.png"))


def test_a_method_that_cannot_draw_and_a_file_for_a_folder_are_refused(identify, tmp_path):
    with pytest.raises(SystemExit, match=r"likelihood 'scripted' .* cannot draw"):
        identify(scripted(), "--draw", tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="cannot make the folder"):
        identify(scripted(draw=frames), "--draw", tmp_path / "file")


def test_a_bad_picture_is_an_error_that_does_not_lose_the_answer(identify, tmp_path, capsys):
    with pytest.raises(SystemExit, match="likelihood 'scripted'"):
        identify(scripted(20, 0, 0, 0, 0, draw=lambda *_: [np.zeros((4, 4, 3))]), "--draw", tmp_path)
    assert "beans" in capsys.readouterr().out
