"""The page in Chromium, served by `monitor --web` or by the daemon."""

import csv
import signal
from urllib.parse import urlsplit

from playwright.sync_api import expect

from nextview import Guess
from nextview.mqtt import topics
from nextview.mqtt.messages import Health, Note, Place, Prompt, Response, RigState
from support.brokers import eventually
from support.cans import write_spin
from support.locators import button, headline, panel
from support.puppets import OVERLAY, Puppet, jpeg

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
HOSTILE = ("<img src=x onerror=alert(1)>", "=1+1\";=2+2,'</td><script>alert(1)</script>", "__proto__", "W" * 100)


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("Tab does not reach it")


def loaded(image):
    image.scroll_into_view_if_needed()
    return eventually(lambda: image.evaluate("image => image.naturalWidth"), "a picture")


def test_a_stranger_is_taught_in_one_click_then_identified_and_forgotten(daemon, address, visit, client, tmp_path):
    camera = {"driver": "replay", "path": write_spin(tmp_path / "stranger", "plums")}
    page = visit(address(daemon(camera=camera, web={"port": 0})))
    assert loaded(panel(page, "Library").locator("img").first) == 160
    button(page, "Identify").click()
    headline(page).to_have_text("Unknown")
    button(page, "Teach it").click()
    headline(page).to_have_text("Taught")
    expect(panel(page, "Library")).to_contain_text("4 objects")

    button(page, "Identify").click()
    headline(page).to_have_text("object 4")
    expect(panel(page, "Taught view")).to_contain_text("object 4")
    assert loaded(panel(page, "Taught view").locator("img")) == loaded(panel(page, "Camera").locator("img")) == 320
    assert page.locator(".evidence .agrees").get_attribute("d").count("M") > 10

    button(page, "Forget object 4").click()
    button(page, "Cancel").click()
    assert not client.all("request/forget")
    button(page, "Forget object 4").click()
    button(page, "Forget").click()
    expect(panel(page, "Library")).to_contain_text("3 objects")


def test_the_keyboard_alone_runs_a_manual_rig(daemon, address, visit, client):
    page = visit(address(daemon(positioner={"driver": "manual", "settle_s": 0}, web={"port": 0})))
    headline(page).to_have_text("Ready")
    tab_to(page, button(page, "Teach…"))
    page.keyboard.press("Enter")
    page.keyboard.type("peas\n")
    expect(page.get_by_role("dialog")).to_contain_text("already in the library")
    page.keyboard.type(" 2\n")
    headline(page).to_contain_text("Turn the table to")
    first = page.get_by_role("heading", level=1).inner_text()
    expect(button(page, "Done")).to_be_focused()

    page.keyboard.down("Enter")
    expect(page.get_by_role("heading", name="Turn the table").filter(has_not_text=first)).to_be_visible()
    expect(button(page, "Done")).to_be_focused()
    page.keyboard.down("Enter")  # still held, so it must not answer the second prompt
    page.keyboard.up("Enter")
    page.keyboard.press("Escape")
    headline(page).to_have_text("Stopped")
    assert len(client.all("request/confirm")) == 1
    page.keyboard.press("Tab")
    expect(button(page, "Identify")).to_be_focused()


def test_a_guess_and_a_missing_yaw_are_shown_as_such(rig, serve, visit):
    page = visit(serve())
    rig.finish(rig.decision("undecided", guess=Guess("<b>peas", 0.6, 40.0)))
    headline(page).to_have_text("Undecided")
    expect(page.locator(".banner")).to_contain_text("Best guess: <b>peas at 40°.")
    rig.finish(rig.decision(symmetry=1))
    expect(page.locator(".banner .facts")).to_contain_text("yawnot sure")


def test_each_state_has_its_headline_and_no_old_answer_lingers(rig, serve, visit):
    page = visit(serve())
    headline(page).to_have_text("Ready")
    for outcome in ("empty", "undecided", "unknown"):
        rig.finish(rig.decision(outcome))
        headline(page).to_have_text(outcome.capitalize())
        expect(button(page, "Teach it")).to_have_count(int(outcome == "unknown"))
    page.get_by_label("Its name").fill("plums")
    rig.say(topics.LIVE, jpeg("soup"))
    expect(panel(page, "Camera")).to_contain_text("live")
    page.keyboard.press("Enter")  # the update has left the typing and the focus alone
    rig.say(topics.RESPONSE, Response(rig.wait("request/teach", name="plums")["id"], error="no room"), "teach")
    expect(page.get_by_role("alert")).to_have_text("Cannot teach: no room")

    rig.finish(rig.decision(yaw_deg=41.3))
    headline(page).to_have_text("peas")
    expect(panel(page, "Decision").get_by_role("definition")).to_have_text(["99.7%", "41.3°", "2"])
    rig.work()
    headline(page).to_have_text("Looking…")
    expect(button(page, "Identify")).to_be_disabled()
    rig.say(topics.STATE, RigState("idle"))
    headline(page).to_have_text("Ready")
    rig.finish(error="the camera was unplugged")
    headline(page).to_have_text("Failed")

    rig.say(topics.DEVICE, Health(False, "grbl", "a limit switch was hit", alarm=True), "positioner")
    rig.say(topics.STATE, RigState("fault", fault="a limit switch was hit"))
    headline(page).to_have_text("Fault")
    button(page, "Unlock").click()
    rig.wait("request/unlock")
    rig.say(topics.STATUS, "offline")
    headline(page).to_have_text("Offline")
    expect(button(page, "Identify")).to_be_disabled()


def test_late_joiners_see_the_run_so_far_and_evidence_waits_for_its_frame(rig, serve, visit):
    early = serve()
    headline(page := visit(early)).to_have_text("Ready")
    rig.finish(rig.decision(name="soup"))
    rig.view(rig.belief((0,), {"soup": 0.6, "peas": 0.3}, overlay=OVERLAY))
    expect(panel(page, "Camera")).to_contain_text("view 1, table at 0°")
    rig.view(rig.belief((0, 60), {"peas": 0.8, "soup": 0.1}, overlay=OVERLAY), frame=False)
    expect(panel(page, "Belief")).to_contain_text("after 2 views")
    assert "view 1" in panel(page, "Camera").inner_text()
    rig.say(topics.FRAME, jpeg("peas", 100))

    for url, steps in ((early, ["30%", "80%"]), (serve(), ["80%"])):
        page = visit(url)
        expect(panel(page, "Camera")).to_contain_text("view 2, table at 60°")
        leader = panel(page, "Belief").get_by_role("row").filter(has_text="peas")
        assert [step.get_attribute("title") for step in leader.get_by_role("img").all()] == steps
        expect(panel(page, "Pose and views")).to_contain_text("Next 120°. To see the label")
        expect(page.get_by_role("img", name="Views at 0°, 60°; yaw so far 40°")).to_be_visible()
        expect(panel(page, "Recent decisions")).to_contain_text("soup")
    loaded(frame := page.get_by_alt_text("The latest view"))
    assert page.locator(".evidence").bounding_box() == frame.bounding_box()


def test_the_page_says_what_it_has_lost_and_then_catches_up(rig, monitor, mosquitto, visit):
    server = monitor()
    rig.finish(rig.decision())
    headline(page := visit(server.url)).to_have_text("peas")
    page.clock.install()
    mosquitto.stop()
    headline(page).to_have_text("Broker lost")
    expect(button(page, "Identify")).to_be_disabled()
    mosquitto.start()
    headline(page).to_have_text("Offline")  # the new broker has not heard from it
    with Puppet(mosquitto.port) as again:
        again.appear().work(prompt=Prompt("p", "Turn the table."))
        headline(page).to_have_text("Turn the table.")

        server.process.terminate()
        assert server.wait() == 0
        headline(page).to_have_text("No connection")
        again.finish(again.decision(name="beans"))
        server = monitor(urlsplit(server.url).port)
        headline(page).to_have_text("beans")

    server.process.send_signal(signal.SIGSTOP)  # as a pulled cable: nothing closes
    try:
        page.clock.fast_forward("10")
        headline(page).to_have_text("No connection")
    finally:
        server.process.send_signal(signal.SIGCONT)
    headline(page).to_have_text("beans")


def test_names_stay_text_in_the_page_and_the_csv_and_fit_a_phone(rig, serve, visit):
    rig.appear(HOSTILE, advice=(Note(HOSTILE[:2], " looks like ".join(HOSTILE[:2])),))
    page = visit(serve(), **PHONE)
    headline(page).to_have_text("Ready")
    for name in HOSTILE:
        for count in range(1, 10):
            rig.view(rig.belief(tuple(range(count)), {name: 0.9}, why=name, unknown=float("nan")), frame=count == 9)
        rig.finish(rig.decision(name=name, yaw_deg=359.9, symmetry=2))
        headline(page).to_have_text(name)
        for place in ("Belief", "Library", "Recent decisions"):
            expect(panel(page, place).get_by_text(name, exact=True)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(panel(page, "Library")).to_contain_text(" looks like ".join(HOSTILE[:2]))
    assert page.locator("body script, img[src=x]").count() == 0

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").tap()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["object"] for row in csv.DictReader(file)] == [HOSTILE[0], f"'{HOSTILE[1]}", *HOSTILE[2:]]
    button(page, f"Forget {HOSTILE[1]}").tap()
    button(page, "Forget").tap()
    assert rig.wait("request/forget")["name"] == HOSTILE[1]


def test_several_rigs_get_a_card_each_and_a_request_reaches_only_its_own(rig, serve, mosquitto, visit):
    rig.finish(rig.decision())
    with Puppet(mosquitto.port, "line 2 & <b>") as other:
        other.appear([f"part {number}" for number in range(1000)])
        page = visit(serve() + "#all")
        expect(page.get_by_role("link", name="bench")).to_contain_text("peas")
        page.get_by_role("link", name=other.rig).click()
        page.get_by_label("Find an object").fill("PART 99")
        expect(panel(page, "Library").get_by_role("listitem")).to_have_count(11)
        button(page, "Identify").click()
        other.wait("request/identify")
        assert not rig.all("request/identify")
        page.get_by_role("link", name="All rigs").click()
        other.say(topics.STATUS, "")  # retired
        expect(page.get_by_role("listitem")).to_have_count(1)


def test_a_table_is_shown_from_above_in_colours_and_in_words(rig, serve, visit):
    rig.appear(places=(Place(0, (0.8, 0.0, 0.5)), Place(1, (0.0, 0.8, 0.5)), Place(2, (-0.8, 0.0, 0.5))))
    page = visit(serve())
    page.get_by_label("Look for soup").check()
    button(page, "Identify").click()
    assert rig.wait("request/identify")["interest"] == ["soup"]

    def track(number, state, views):
        fields = {"track": number, "state": state, "next": 2, "position_m": (0.1 * number, 0.05 * number, 0.0)}
        return rig.belief(views, {"peas": 0.9}, overlay=OVERLAY, **fields)

    rig.view(track(2, "of interest", (0,)), track(4, "seen", (0,)))  # the next view merges track 4 into another
    rig.view(track(0, "seen", (0, 1)), track(1, "current", (0, 1)), track(3, "other", (0, 1)))
    expect(page.get_by_role("img", name="4 objects and 2 camera positions")).to_be_visible()
    expect(panel(page, "Objects").locator(".state")).to_have_text(["seen", "current", "of interest", "other"])
    expect(page.locator(".evidence .outline")).to_have_count(3)
    discs = page.locator(".thing circle")
    fills = discs.evaluate_all("discs => discs.map(disc => getComputedStyle(disc).fill.match(/\\d+/g).map(Number))")
    assert [[channel > 180 for channel in fill] for fill in fills] == [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]]
    first, last = discs.first.bounding_box(), discs.last.bounding_box()
    assert last["x"] > first["x"] and last["y"] < first["y"]

    rig.finish(rig.decision(of_interest=True, name="soup"), rig.decision("unknown", track=1))
    headline(page).to_have_text("1 identified, 1 unknown")


def test_a_token_is_asked_for_once_and_again_when_it_changes(rig, monitor, visit):
    server = monitor(env={"NEXTVIEW_WEB_TOKEN": "the first token"})
    page = visit(server.url)
    page.get_by_label("Token").fill("a guess")
    button(page, "Open").click()
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    assert "guess" not in page.url
    page.get_by_label("Token").fill("the first token")
    button(page, "Open").click()
    headline(page).to_have_text("Ready")
    assert "token" not in page.url and "first" not in server.err
    server.process.terminate()
    server.wait()
    monitor(urlsplit(server.url).port, {"NEXTVIEW_WEB_TOKEN": "the second token"})
    expect(page.get_by_label("Token")).to_be_visible()
