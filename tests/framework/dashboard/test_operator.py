"""What an operator must be able to rely on, in Chromium."""

import pytest
from playwright.sync_api import expect

from nextview.mqtt import topics
from nextview.mqtt.messages import Info, Listed, Listing, Place, RigState
from support.brokers import eventually
from support.locators import button, headline, panel
from support.puppets import OVERLAY

ARM = Place(0, (0.8, 0.0, 0.5)), Place(1, (0.0, 0.8, 0.5))
PARTS = "bracket-left-M6-steel", "bracket-left-M8-steel"
CLIPPED = """() => [...document.querySelectorAll("bdi, .card")].filter((each) => {
  const holder = each.matches(".card, .name") ? each : each.parentNode;
  return holder.scrollWidth > holder.clientWidth + 1;
}).map((each) => each.outerHTML.slice(0, 90))"""


def test_typing_a_name_holds_the_demo_and_a_swapped_object_is_not_taught(rig, serve, visit):
    page = visit(serve())
    rig.finish(rig.decision("unknown"))
    page.get_by_label("Its name").fill("plums")
    rig.wait("request/ping", hold=True)
    page.keyboard.press("Enter")
    assert rig.wait("request/teach")["showing"] == "run-0"
    rig.say(topics.STATE, RigState("idle", showing=None))
    expect(button(page, "Teach it")).to_have_count(0)
    headline(page).to_have_text("Unknown")

    rig.finish(rig.decision())
    headline(page).to_have_text("peas")
    button(page, "Teach…").click()
    rig.finish(rig.decision(name="soup"))
    headline(page).to_have_text("soup")
    page.keyboard.type("figs\n")
    assert rig.wait("request/teach", name="figs")["showing"] == "run-1"


def test_each_views_reason_stays_and_a_run_whose_end_was_missed_shows_its_decision(rig, serve, visit):
    headline(page := visit(serve())).to_have_text("Ready")
    rig.view(rig.belief((0,), {"soup": 0.6}))
    rig.view(rig.belief((0, 120), {"peas": 0.99}, next=None, why="it is sure"))
    rig.finish(rig.decision())
    headline(page).to_have_text("peas")
    reasons = page.get_by_role("list", name="The reason after each view").get_by_role("listitem")
    expect(reasons).to_have_text(["Next 120°. To see the label", "Finished. It is sure"])

    rig.view(rig.belief((0,), {"soup": 0.9}))
    expect(panel(page, "Belief")).to_contain_text("soup")
    rig.finish(rig.decision(name="beans", candidates={"beans": 0.997}))
    headline(page).to_have_text("beans")
    expect(panel(page, "Belief").get_by_role("rowheader")).to_have_text(["beans"])


def test_a_depth_rig_keeps_its_ticks_and_says_what_was_not_found_or_not_decided(rig, serve, visit):
    rig.say(topics.INFO, Info(("peas", "soup"), "default", {}, (Place(0),), has_depth=True))
    rig.say(topics.LIBRARY, Listing(tuple(Listed(name, name, None, 0, True) for name in ("peas", "soup"))))
    page = visit(serve())
    page.get_by_label("Look for soup").check()
    rig.wait("request/ping", interest=["soup"])
    page.reload()
    expect(page.get_by_label("Look for soup")).to_be_checked()

    place = {"position_m": (0.1, 0.1, 0.5)}
    rig.finish(rig.decision(**place), rig.decision("unknown", track=1, **place), interest=("soup",))
    headline(page).to_have_text("soup not found")
    ended = {"state": "other", "next": None, "overlay": OVERLAY, **place}
    rig.view(*(rig.belief((0,), {"soup": 0.5}, track=track, **ended) for track in (0, 1)))
    decisions = rig.decision(of_interest=False, **place), rig.decision("undecided", track=1, **place)
    rig.finish(*decisions, interest=("peas", "soup"))
    expect(page.locator(".banner .detail")).to_have_text("soup not found · peas")
    expect(panel(page, "Objects").locator(".state")).to_have_text(["other", "undecided"])
    for marks, paint in ((".thing circle", "fill"), (".evidence .outline", "stroke")):
        other, undecided = page.locator(marks).evaluate_all(f"all => all.map(each => getComputedStyle(each).{paint})")
        assert other != undecided == "rgb(195, 202, 212)"


def test_the_search_box_shows_its_filter_and_an_unnamed_pose_is_forgotten_alone(rig, serve, visit):
    names = [f"part {number}" for number in range(13)]
    rig.appear(names)
    page = visit(serve())
    page.get_by_label("Find an object").fill("part 7")
    rig.say(topics.LIBRARY, Listing((Listed("a", "mug", None, 18, False), Listed("b", "mug", "lying", 18, False))))
    button(page, "Forget mug").click()
    button(page, "Forget").click()
    assert rig.wait("request/forget", name="mug")["pose"] == ""
    rig.appear(names)
    expect(page.get_by_label("Find an object")).to_have_value("part 7")


@pytest.mark.parametrize("on_table", [False, True])
def test_the_narrowest_phone_shows_whole_names(rig, serve, visit, on_table):
    rig.appear([*PARTS, *(f"part {number}" for number in range(12))], places=ARM if on_table else None)
    page = visit(serve(), viewport={"width": 320, "height": 640}, has_touch=True, is_mobile=True)
    headline(page).to_have_text("Ready")
    place = {"position_m": (0.1, 0.1, 0.0)} if on_table else {}
    for outcome, said in (("identified", PARTS[0]), ("unknown", "Unknown")):
        for count in range(1, 5):
            odds = {PARTS[0]: 0.9999, PARTS[1]: 0.0001}
            rig.view(rig.belief(tuple(range(count)), odds, next=None if count == 4 else 1, **place), frame=count == 4)
        rig.finish(rig.decision(outcome, PARTS[0], yaw_deg=359.9, **place))
        headline(page).to_have_text(said)
        eventually(lambda: page.locator(".recent tbody tr").count() == len(rig.runs), "the list of decisions")
        assert page.evaluate(CLIPPED) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 320
