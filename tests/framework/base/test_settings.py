import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextview import MethodChoice, NextviewError, Registry, Request
from nextview.base.settings import structure

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(["prior", "interest", "max_error", "max_views", "timeout_s", "x"]), values))
def test_any_json_gives_a_request_or_one_line(given_values):
    try:
        assert isinstance(structure(Request, given_values), Request)
    except NextviewError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("given_values", "message"),
    [
        ({"max_eror": 0.1}, "did you mean 'identify.max_error'"),
        ({"max_error": "0.1"}, "identify.max_error must be a number"),
        ({"max_error": float("nan")}, "must be a number"),
        ({"max_views": True}, "must be a whole number"),
        ({"max_views": 0}, "identify.max_views must be at least 1"),
        ({"interest": "mug"}, "must be a list"),
        ({"prior": {"a": 0.9, "b": 0.9}}, "add up to at most 1"),
    ],
)
def test_a_wrong_value_names_its_key(given_values, message):
    with pytest.raises(NextviewError, match=message):
        structure(Request, given_values, "identify")


def test_a_methods_part_can_be_swapped_and_set():
    _, parts = MethodChoice.parse("default", ["planner.step_deg=40"], planner="sweep").resolve(Registry.installed())
    plugin, settings = parts["planner"]
    assert (plugin.name, settings.step_deg) == ("sweep", 40)


@pytest.mark.parametrize(("change", "message"), [("step=1", "PART.KEY=VALUE"), ("planer.view_s=1", "'planner'")])
def test_a_misspelt_change_is_refused(change, message):
    with pytest.raises(NextviewError, match=message):
        MethodChoice.parse("default", [change]).resolve(Registry.installed())
