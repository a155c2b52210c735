from pathlib import Path

import pytest

from nextview import NextviewError
from nextview.config import RigFile

BASE = 'library = "parts"\n[camera]\ndriver = "replay"\npath = "case"\n'


def load(folder, text, encoding="utf-8"):
    (folder / "rig.toml").write_bytes(text.encode(encoding))
    return RigFile.load(folder / "rig.toml")


def test_paths_are_relative_to_the_file_and_a_tilde_is_home(tmp_path):
    file = load(tmp_path, BASE.replace("parts", "~/零件"))
    assert file.config.library == Path.home() / "零件"
    assert file.driver("camera")[1].path == tmp_path / "case"
    assert file.calibration_folder == tmp_path / "rig.calibration"


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    assert load(tmp_path, BASE.replace("\n", "\r\n"), "utf-8-sig").config == load(tmp_path, BASE).config


def test_tables_change_the_method_and_give_the_defaults_of_a_request(tmp_path):
    file = load(tmp_path, BASE + '[identify]\nmax_views = 3\n[planner]\nname = "sweep"\nstep_deg = 40\n')
    plugin, settings = file.choice.resolve(file.registry)[1]["planner"]
    assert (plugin.name, settings.step_deg, file.config.identify.max_views) == ("sweep", 40, 3)


def test_names_and_whole_numbers_may_be_spelt_as_other_programs_write_them(tmp_path):
    terms = '[identify]\nmax_views = 3.0\ninterest = ["cre\u0300me "]\nprior = { "cre\u0300me" = 0.5 }'
    request = load(tmp_path, BASE + terms).config.identify
    assert (repr(request.max_views), request.interest, request.prior) == ("3", ("crème",), {"crème": 0.5})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BASE.replace("library", "libary"), "did you mean 'library'"),
        (BASE.replace("path", "pth"), "did you mean 'camera.path'"),
        (BASE.replace("driver", "drivr"), "did you mean 'camera.driver'"),
        (BASE.replace("replay", "reply"), "did you mean 'replay'"),
        (BASE + "[mqtt]\nulr = 'mqtt://127.0.0.1'", "did you mean 'mqtt.url'"),
        (BASE + "[mqtt]\nurl = 'http://me:secret@127.0.0.1'", "mqtt.url must read"),
        (BASE + "[mqtt]\nurl = 'mqtt://127.0.0.1:port'", "mqtt.url must read"),
        (BASE + "[mqtt]\nversion = '5'", "needs a url"),
        (BASE + "[identify]\nmax_error = 5", "identify.max_error must be at most"),
        (BASE + "[planner]\nname = 'sweep'\nstep = 3", "did you mean 'planner.step_deg'"),
        ("method = 'defualt'\n" + BASE, "did you mean 'default'"),
        ("rig = 'a/#'\n" + BASE, "rig must be"),
        ('library = "C:\\Users\\parts"', "single quotes"),
        ("library\u00a0= 'parts'", "non-breaking spaces"),
        ("library = 'parts'", "camera is missing"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(NextviewError, match=cause) as caught:
        load(tmp_path, text)
    assert "rig.toml" in str(caught.value)
    assert "\n" not in str(caught.value) and "secret" not in str(caught.value)


def test_a_recording_with_a_real_table_and_a_broker_loads(tmp_path):
    tables = '[positioner]\ndriver = "grbl"\nport = "/dev/ttyUSB0"\n[mqtt]\nurl = "mqtt://127.0.0.1:1883"'
    assert load(tmp_path, f'rig = "bench"\nmethod = "default"\n{BASE}{tables}').driver("positioner")[0].name == "grbl"


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[2] / "configs").glob("*.toml")), ids=lambda p: p.name)
def test_every_shipped_config_loads(path):
    assert RigFile.load(path).config.library == path.with_name("library")


def test_utf16_and_a_missing_file_say_what_to_do(tmp_path):
    with pytest.raises(NextviewError, match="save it with the encoding UTF-8"):
        load(tmp_path, BASE, "utf-16")
    with pytest.raises(NextviewError, match="nextview init"):
        RigFile.load(tmp_path / "absent.toml")
