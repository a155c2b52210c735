import io
import json
import subprocess
import sys

import numpy as np
import pytest

from nextview import encode_image, wrap_deg
from nextview.cli import main
from support.photos import write_spin


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    for seed, name in enumerate(("bean can", "corn can", "pea can")):
        write_spin(folder / "objects" / name, seed)
    write_spin(folder / "case1", 1, yaw_deg=47)
    write_spin(folder / "stranger", 9)
    main(["teach", str(folder / "lib"), str(folder / "objects")])
    return folder


@pytest.fixture
def nextview(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(*words):
        capsys.readouterr()
        main(words)
        return capsys.readouterr().out

    return run


def test_identify_prints_one_decision_a_line(nextview):
    known, stranger = map(json.loads, nextview("identify", "lib", "case1", "stranger", "--json").splitlines())
    assert (known["source"], known["track"], known["outcome"], known["object"]) == (
        "case1",
        0,
        "identified",
        "corn can",
    )
    assert known["confidence"] > 0.99
    assert abs(wrap_deg(known["yaw_deg"] - 47)) < 4
    assert (known["views"][0], known["pose"]) == (0, None)
    assert known["compute_s"] > 0
    assert (stranger["outcome"], stranger["object"], stranger["yaw_deg"]) == ("unknown", None, None)
    assert len(set(stranger["views"])) == len(stranger["views"])
    assert stranger["travel_deg"] == np.abs(wrap_deg(np.diff(stranger["views"]))).sum()


def test_a_bad_recording_gets_one_line_and_the_others_their_answers(nextview, folder, capsys):
    (write_spin(folder / "torn", 1) / "000.png").write_bytes(b"junk")
    with pytest.raises(SystemExit) as raised:
        nextview("identify", "lib", "nowhere", "case1", "torn", "stranger", "--json")
    assert [json.loads(line)["source"] for line in capsys.readouterr().out.splitlines()] == ["case1", "stranger"]
    absent, torn = raised.value.code.splitlines()
    assert "nowhere" in absent and "000.png is not an image" in torn


def test_one_photo_is_a_recording_of_one_view(nextview):
    decision = json.loads(nextview("identify", "lib", "case1/020.png", "--json", "--max-error", "0.2"))
    assert (decision["source"], decision["object"], decision["views"]) == ("020.png", "corn can", [0])
    assert abs(wrap_deg(decision["yaw_deg"] - 67)) < 5


def test_a_commands_help_is_its_whole_description(nextview):
    assert "the exit status is 1" in " ".join(nextview("identify", "--help").split())


def test_a_name_that_the_output_cannot_encode_is_escaped(nextview, monkeypatch):
    nextview("teach", "chinese", "objects/pea can", "--name", "茶 é")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252", write_through=True))
    main(["library", "chinese"])
    assert written.getvalue().decode("cp1252").strip() == r"\u8336 é: 18 photos"


def test_out_of_views_is_undecided_with_the_probability_of_the_withheld_answer(nextview):
    sure = json.loads(nextview("identify", "lib", "case1", "--json", "--max-views", "1", "--max-error", "0.4"))
    held = json.loads(nextview("identify", "lib", "case1", "--json", "--max-views", "1", "--max-error", "1e-6"))
    assert (sure["object"], held["outcome"], held["object"]) == ("corn can", "undecided", None)
    assert held["confidence"] == held["candidates"]["corn can"] > 0.5
    known, other = nextview(
        "identify", "lib", "case1", "stranger", "--max-views", "1", "--max-error", "1e-6"
    ).splitlines()
    assert known.startswith("case1: undecided; corn can") and other.startswith("stranger: undecided; nothing taught")
    decision = json.loads(nextview("identify", "lib", "stranger", "--json", "--max-views", "1"))
    assert (decision["outcome"], decision["views"]) == ("undecided", [0])


def test_only_the_views_that_the_planner_asks_for_are_read(nextview, folder):
    views = json.loads(nextview("identify", "lib", "case1", "--json"))["views"]
    for path in write_spin(folder / "spoilt", 1, yaw_deg=47).iterdir():
        if int(path.stem) not in views:
            path.write_bytes(b"junk")
    assert "corn can" in nextview("identify", "lib", "spoilt")


@pytest.mark.parametrize("level", [0, 255])
def test_blank_frames_are_no_evidence(nextview, folder, level):
    for path in write_spin(folder / f"blank{level}", 1).iterdir():
        path.write_bytes(encode_image(np.full((120, 160, 3), level, np.uint8)))
    decision = json.loads(nextview("identify", "lib", f"blank{level}", "--json"))
    assert decision["outcome"] == "undecided"
    assert len(set(decision["candidates"].values())) == 1


def test_library_lists_and_forgets(nextview):
    nextview("teach", "small", "objects/pea can", "objects/bean can")
    nextview("library", "small", "--forget", "pea can")
    assert nextview("library", "small") == "bean can: 18 photos\n"
    nextview("library", "small", "--forget", "bean can")
    with pytest.raises(SystemExit, match="is empty"):
        nextview("identify", "small", "case1")


def test_teaching_or_forgetting_one_resting_pose_says_which(nextview):
    assert nextview("teach", "posed", "objects/pea can", "--pose", "lying") == "taught pea can (lying): 18 photos\n"
    assert nextview("library", "posed", "--forget", "pea can", "--pose", "lying") == "forgot pea can (lying)\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("identify lib case1 --method binary-c", "did you mean 'binary-"),
        ("identify nowhere case1", "no library at nowhere"),
        ("identify lib nowhere", "nowhere"),
        ("identify lib", "at least one recording"),
        ("identify lib case1 --max-error 2", "max_error must be at most"),
        ("identify lib case1 stranger --interest pea", "unknown object 'pea'"),
        ("identify lib case1 stranger --method tree-static", "needs objects taught from meshes"),
        ("identify lib case1 --set p_c=0.6", "PART.KEY=VALUE"),
        ("identify lib case1 --set planner=1 --set planner.seed=2", "takes planner for a table"),
        ("identify lib case1 --jsno", "--jsno"),
        ("teach lib nowhere", "does not exist"),
        ("teach lib objects", "--replace"),
        ("tech", "tech"),
    ],
)
def test_a_mistake_gets_one_line(nextview, words, cause):
    with pytest.raises(SystemExit, match=cause) as raised:
        nextview(*words.split())
    assert "\n" not in raised.value.code


def test_listing_plugins_imports_nothing_heavy():
    code = "import sys; from nextview.cli import main; main(['plugins', '--json']); print(*sys.modules)"
    listed, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert {"kind": "camera", "name": "replay", "package": "nextview"}.items() <= next(
        each for each in json.loads(listed) if each["name"] == "replay"
    ).items()
    assert not {"cv2", "numba", "open3d", "pyrealsense2", "serialx", "trimesh"} & set(modules.split())


def test_teaching_from_files_imports_nothing_of_a_rig(folder, tmp_path):
    code = "import sys; from nextview.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    words = [sys.executable, "-c", code, "teach", tmp_path, folder / "objects" / "pea can"]
    assert not {"aiomqtt", "nextview.rig", "structlog"} & set(subprocess.check_output(words, text=True).split())


def test_help_lists_the_commands_without_importing_the_parser():
    code = "import sys; from nextview.cli import main; main(['--help']); print(*sys.modules)"
    *lines, modules = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert {"demo", "teach", "identify", "new-plugin", "--verbose"} <= {line.split()[0] for line in lines if line}
    assert not {"cyclopts", "rich", "numpy"} & set(modules.split())
