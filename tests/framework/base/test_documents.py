"""Input that is too deep or too large for the program gets its cause."""

import pytest

from nextview import Library, NextviewError, cli, parse_json

DEEP = {"brackets": "[" * 100_000, "parsed": "[" * 200 + "]" * 200}


def error_of(*words):
    with pytest.raises(SystemExit) as raised:
        cli.main(list(map(str, words)))
    return str(raised.value)


@pytest.mark.parametrize("text", DEEP.values(), ids=DEEP)
def test_deep_json_is_a_damaged_file(tmp_path, text):
    assert parse_json("[" * 64 + "]" * 64)
    (tmp_path / "library.json").write_text(text)
    with pytest.raises(NextviewError, match=r"library\.json is damaged.*nested more than 64"):
        Library.open(tmp_path)
    (tmp_path / "truth.json").write_text(text)
    assert "truth.json is not valid JSON: it is nested" in error_of("evaluate", tmp_path, "--out", tmp_path / "out")


@pytest.mark.parametrize("text", [f"rig = {DEEP['brackets']}", "a." * 2000 + "b = 1"], ids=["arrays", "keys"])
def test_deep_toml_is_a_bad_config(tmp_path, text):
    (tmp_path / "rig.toml").write_text(text)
    assert "not valid TOML: it is nested" in error_of("doctor", tmp_path / "rig.toml")


def test_running_out_of_memory_is_said_in_words(tmp_path, monkeypatch):
    monkeypatch.setattr(Library, "open", lambda _: bytearray(2**62))
    assert error_of("identify", tmp_path, tmp_path).startswith("nextview: this machine ran out of memory")
