import io

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from nextview.cli.display import fleet_view
from nextview.mqtt import TOPICS, Fleet, Message, topics
from nextview.mqtt.messages import Done, History, RigState, RunBelief


def belief(run, views, name="mug"):
    return RunBelief(0, "current", views, {name: 0.75}, 0.25, 0.0, (40.0,), (1.0,), 90.0, "to see the handle", run=run)


def fold(*messages, rigs=("bench",)):
    fleet = Fleet()
    for rig in rigs:
        for topic, value in messages:
            assert fleet.apply(Message(topic.path(rig), topic.encode(value))) == value
    return fleet


def drawn(fleet):
    console = Console(file=io.StringIO(), width=100)
    console.print(fleet_view(fleet, 30))
    return console.file.getvalue()


def test_beliefs_gather_view_by_view_and_a_new_run_clears_them():
    first, second = belief("a", (0,)), belief("a", (0, 90))
    run = [(topics.BELIEF, first), (topics.STATE, RigState("busy", run="a", tracks=(first,))), (topics.BELIEF, second)]
    assert list(fold(*run).rigs["bench"].beliefs) == [first, second]
    assert fold(*run).rigs["bench"].tracks == [second]
    assert not fold(*run, (topics.STATE, RigState("busy", run="b"))).rigs["bench"].beliefs


def test_a_run_that_is_delivered_twice_is_listed_once():
    early, late = Done(1, "a", "identify", "2027-01-01T10:00:00Z"), Done("x", "b", "teach", "2027-01-01T11:00:00Z")
    fleet = fold((topics.DONE, late), (topics.HISTORY, History((early, late))), (topics.DONE, late))
    assert fleet.rigs["bench"].runs == [early, late]


def test_the_terminal_shows_bars_and_keeps_names_as_text():
    messages = (topics.STATUS, "online"), (topics.BELIEF, belief("a", (0,), "[red]mug\x1b[2J"))
    assert "###############..... 0.750 [red]mug?[2J" in drawn(fold(*messages))
    assert "yaw near 40; next 90: to see the handle" in drawn(fold(*messages))
    assert drawn(fold(*messages, rigs=[f"rig{number}" for number in range(20)])).count("[red]mug?[2J") == 20


@given(st.sampled_from(TOPICS), st.binary() | st.sampled_from([b"{}", b"[]", b"null", b'{"state": 3}', b'{"runs": 1}']))
def test_no_payload_breaks_the_fold_or_the_display(topic, payload):
    fleet = Fleet()
    fleet.apply(Message(topic.path("bench", "key"), payload))
    assert drawn(fleet)
