import os
import subprocess
import sys

import pytest

PROGRAM = """
from nextview import jit

@jit
def double(number):
    return 2 * number

print(double(21), sum(double._dispatcher.stats.cache_hits.values()))
"""


@pytest.mark.parametrize(("suffix", "size"), [("nbi", 0), ("nbc", 100)])
def test_a_damaged_cache_of_machine_code_is_made_again(tmp_path, suffix, size):
    def answer_and_hits():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=env, text=True).split()

    (tmp_path / "program.py").write_text(PROGRAM)
    answer_and_hits()
    (file,) = tmp_path.glob(f"cache/*/*.{suffix}")
    os.truncate(file, size)
    assert [answer_and_hits(), answer_and_hits()] == [["42", "0"], ["42", "1"]]


def test_a_change_in_another_file_is_compiled_in(tmp_path):
    def answer(factor, offset):
        helper = f"from nextview import jit\nOFFSET = {offset}\n@jit\ndef times(x):\n    return {factor} * x\n"
        (tmp_path / "helper.py").write_text(helper)
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=env, text=True).split()

    program = PROGRAM.replace("2 * number", "times(number) + helper.OFFSET")
    (tmp_path / "program.py").write_text("import helper\nfrom helper import times" + program)
    assert [answer(2, 0), answer(2, 0), answer(3, 0), answer(3, 1)] == [
        ["42", "0"],
        ["42", "1"],
        ["63", "0"],
        ["64", "0"],
    ]
