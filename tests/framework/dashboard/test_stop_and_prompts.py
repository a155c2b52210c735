"""In Chromium: one press stops the motor, and one press answers one prompt."""

import pytest
from playwright.sync_api import expect

from nextview.mqtt import topics
from nextview.mqtt.messages import Prompt
from support.brokers import eventually
from support.locators import button

SCREENS = {"desk": {}, "phone": {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}}


def says(page, text):
    expect(page.get_by_role("heading", level=1)).to_have_text(text)


def point_at_stop(page):
    """As a hand does, with no waiting for whatever lies over it."""
    box = page.locator("button.stop").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def stops(rig, count):
    eventually(lambda: len(rig.all("request/stop")) == count, f"stop number {count}")


@pytest.mark.parametrize("screen", SCREENS)
def test_an_open_dialog_blocks_neither_stop_nor_escape(rig, serve, visit, screen):
    page = visit(serve(), **SCREENS[screen])
    for count, opener in ((1, "Teach…"), (3, "Forget peas")):
        button(page, opener).click()
        rig.work()
        says(page, "Looking…")
        page.evaluate("scrollTo(0, 0)")
        point_at_stop(page)
        page.mouse.down()
        page.mouse.up()
        stops(rig, count)
        expect(page.get_by_role("dialog")).to_be_visible()
        page.keyboard.press("Escape")
        stops(rig, count + 1)
        expect(page.get_by_role("dialog")).to_be_hidden()
        rig.finish(rig.decision())
        says(page, "peas")


def test_stop_is_sent_whatever_the_page_believes_and_however_it_is_pressed(rig, serve, visit):
    says(page := visit(serve()), "Ready")
    page.keyboard.press("Escape")  # the run's state has not come yet
    stops(rig, 1)
    point_at_stop(page)
    page.mouse.down(click_count=2)
    page.mouse.move(0, 0)  # as when the banner shifts under it
    page.mouse.up(click_count=2)
    stops(rig, 2)
    rig.say(topics.STATUS, "offline")
    says(page, "Offline")
    button(page, "Stop").press("Space")
    stops(rig, 3)


def test_two_enters_answer_one_prompt(rig, serve, visit):
    page = visit(serve())
    rig.work(prompt=Prompt("first", "Turn the table to 30."))
    expect(button(page, "Done")).to_be_focused()
    page.clock.install(time=0)
    page.clock.pause_at(3)  # a longer jump would look like a silent server
    page.keyboard.press("Enter")
    rig.wait("request/confirm", prompt="first")
    rig.work(prompt=Prompt("second", "Turn the table to 60."))
    says(page, "Turn the table to 60.")
    for _ in range(3):
        page.clock.run_for(800)
        button(page, "Done").press("Enter")
    expect(button(page, "Done")).to_be_disabled()
    page.keyboard.press("Escape")
    stops(rig, 1)  # so any confirm before it has arrived
    assert len(rig.all("request/confirm")) == 1
    page.clock.run_for(1600)
    page.keyboard.press("Enter")
    rig.wait("request/confirm", prompt="second")


@pytest.mark.parametrize("reached_by", ["keyboard", "mouse"])
def test_a_new_prompt_leaves_the_focus_on_stop(rig, serve, visit, reached_by):
    says(page := visit(serve()), "Ready")
    button(page, "Stop").focus() if reached_by == "keyboard" else button(page, "Stop").click()
    rig.work(prompt=Prompt("first", "Turn the table to 30."))
    expect(button(page, "Done")).to_be_enabled()
    page.keyboard.press("Enter")
    stops(rig, 1 + (reached_by == "mouse"))
    assert not rig.all("request/confirm")
