import csv
import io
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview import Guess
from nextview.dashboard.export import as_csv
from nextview.mqtt.messages import RunDecision


def exported(name, delimiter=","):
    decision = RunDecision(
        "rig", 0, "identified", name, 0.99, views=(0, 120), table_deg=-20.0, run="r", id=name, time="t"
    )
    return list(csv.DictReader(io.StringIO(as_csv([decision]).decode("utf-8-sig"), newline=""), delimiter=delimiter))


@given(st.text("=+-@\t\r\n ,;\"'a1é\uff1d", min_size=1) | st.text(min_size=1))
def test_any_name_is_one_cell_and_never_a_formula(name):
    [row] = exported(name)
    assert row["object"] == row["id"] and row["object"] in (name, f"'{name}")
    assert not row["object"].lstrip().startswith(tuple("=+-@\uff1d"))


def test_a_guess_has_columns_of_its_own_and_is_no_formula():
    guess = Guess("=1+1", 0.6, 40.0)
    decision = RunDecision("rig", 0, "undecided", None, 0.6, guess=guess, run="r", id=None, time="t")
    [row] = csv.DictReader(io.StringIO(as_csv([decision]).decode("utf-8-sig")))
    assert (row["object"], row["guess_object"], row["guess_yaw_deg"]) == ("", "'=1+1", "40.0")
    assert exported("mug")[0]["guess_object"] == ""


def test_numbers_and_plain_names_are_unchanged():
    [row] = exported("Größe 5-b")
    assert (row["object"], row["table_deg"], row["views"], row["yaw_deg"]) == ("Größe 5-b", "-20.0", "[0, 120]", "")


def test_part_numbers_stay_text_in_a_real_spreadsheet(tmp_path):
    if not shutil.which("ssconvert"):
        pytest.skip("Gnumeric is not installed")
    names = ["007", "12E3", "1-2", "3/4", "MAR1", "5%", "$5", "1:30", "TRUE", "#N/A", "1,000", "=1+1", "M6", "'a"]
    decisions = [RunDecision("rig", 0, "identified", name, 0.99, run="r", id=None, time="t") for name in names]
    (tmp_path / "a.csv").write_bytes(as_csv(decisions))
    convert = ["ssconvert", "--export-type", "Gnumeric_XmlIO:sax:0", tmp_path / "a.csv", tmp_path / "a.xml"]
    subprocess.run(convert, check=True, capture_output=True)
    cells = [cell for cell in ElementTree.parse(tmp_path / "a.xml").iterfind(".//{*}Cell") if cell.get("Col") == "3"]
    assert [(cell.get("ValueType"), cell.text) for cell in cells[1:]] == [("60", name) for name in names]  # 60 is text
