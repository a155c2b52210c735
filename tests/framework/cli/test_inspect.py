"""`inspect`, `mark`, `teach --add` and `evaluate`, as a user types them."""

import json
import shutil

import pytest

from nextview import Library, read_image
from nextview.cli import main
from support.cans import blot, teach_cans, write_spin


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    teach_cans(folder / "library", ["beans", "peas"])
    write_spin(folder / "recordings" / "good", "peas", 40)
    blot(write_spin(folder / "recordings" / "bad", "peas", 40))
    return folder


@pytest.fixture
def library(folder, tmp_path):
    return shutil.copytree(folder / "library", tmp_path / "library")


def nextview(*words):
    main(list(map(str, words)))


def test_it_prints_each_verdict_and_draws_the_finding_beside_the_taught_view(folder, tmp_path, capsys):
    nextview("inspect", folder / "library", folder / "recordings/good", folder / "recordings/bad", "--draw", tmp_path)
    good, bad = capsys.readouterr().out.splitlines()
    assert good.startswith("good: pass; peas; 100% seen in ")
    assert bad.startswith("bad: fail; ")
    picture = read_image(tmp_path / "bad-view-01.png")
    assert picture.shape == (360, 960, 3)
    assert (picture[:, :480] == (255, 40, 40)).all(2).any()
    assert not (read_image(tmp_path / "good-view-01.png") == (255, 40, 40)).all(2).any()


def test_json_has_the_box_in_the_frame(folder, capsys):
    nextview("inspect", folder / "library", folder / "recordings/bad", "--json", "--object", "peas")
    decision = json.loads(capsys.readouterr().out)
    left, top, right, bottom = decision["findings"][0]["box"]
    assert (decision["verdict"], 0.4 < left < 0.5 < right < 0.6, 0.4 < top < 0.5 < bottom < 0.6) == ("fail", True, True)


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (["inspect", "good", "--object", "pees"], "did you mean 'peas'"),
        (["inspect", "good", "--method", "binary-a"], "has no inspector"),
        (["teach", "good", "--add"], "--add needs --name"),
        (["teach", "good", "--add", "--replace", "--name", "peas"], "does not go with --replace"),
        (["mark", "peas", "--ignore", "0.1,0.1,0.2,0.2"], "a place is an angle and a box"),
        (["mark", "peas", "--ignore", "7:0.1,0.1,0.2,0.2"], "no photo at 7 degrees"),
        (["mark", "peas", "--ignore", "nan:0.1,0.1,0.2,0.2"], "no photo at nan degrees"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(folder, words, error, monkeypatch):
    monkeypatch.chdir(folder / "recordings")
    before = Library.open(folder / "library").entries
    with pytest.raises(SystemExit, match=f"(?i)^nextview: [^\n]*{error}[^\n]*$"):
        nextview(words[0], folder / "library", *words[1:])
    assert Library.open(folder / "library").entries == before


def test_samples_and_marks_outlast_a_lost_index_and_are_forgotten_together(folder, library, capsys):
    nextview("teach", library, *sorted((folder / "recordings/good").iterdir())[:2], "--name", "peas", "--add")
    nextview("mark", library, "peas", "--ignore", "0:0.4,0.4,0.6,0.5")
    before = Library.open(library).entries
    assert [round(entry.photos[0].angle_deg, -1) for entry in before[2:]] == [40, 60]
    (library / "library.json").unlink()
    capsys.readouterr()
    nextview("library", library, "--rebuild")
    assert Library.open(library).entries == before
    assert capsys.readouterr().out.endswith("; 1 mark\npeas, sample 2: 1 photo\npeas, sample 3: 1 photo\n")
    nextview("library", library, "--forget", "peas")
    assert Library.open(library).names == ("beans",)


def test_evaluate_scores_the_verdicts_and_pictures_each_miss(folder, tmp_path, capsys):
    truth = {"good": [{"object": "peas", "fault": "unseen"}], "bad": [{"object": "peas", "fault": "blot"}]}
    (folder / "truth.json").write_text(json.dumps(truth))
    nextview("evaluate", folder, "--library", folder / "library", "--out", tmp_path, "--jobs", 1, "--json")
    method = json.loads(capsys.readouterr().out)["methods"]["default"]
    assert (method["measures"]["caught"]["value"], method["measures"]["escapes"]["value"]) == (0.5, 0.5)
    assert method["faults"] == {"blot": {"fail": 1}, "unseen": {"pass": 1}}
    page = (tmp_path / "report.html").read_text()
    assert "peas, unseen → pass" in page
    assert "data:image/jpeg" in page
