"""An inspection over MQTT, and on the page in Chromium."""

import csv

from playwright.sync_api import expect

from support.brokers import eventually
from support.cans import blot, write_spin
from support.locators import button, headline, panel


def test_a_finding_is_shown_ignored_and_then_taught_as_good(daemon, address, visit, client, tmp_path):
    camera = {"driver": "replay", "path": blot(write_spin(tmp_path / "part", "peas", 40))}
    page = visit(address(daemon(camera=camera, web={"port": 0})))
    button(page, "Inspect").click()
    headline(page).to_have_text("Fail")
    assert client.wait("done", job="inspect")["decisions"][0]["findings"]
    picture = panel(page, "Findings").locator("img")
    assert eventually(lambda: picture.evaluate("image => image.naturalWidth"), "the picture") == 960
    assert page.locator(".ring path.checked").get_attribute("d")
    [row] = csv.DictReader(page.request.get(f"{page.url.partition('#')[0]}decisions.csv").text()[1:].splitlines())
    assert (row["verdict"], '"kind"' in row["findings"]) == ("fail", True)

    button(page, "Always ignore this place").click()
    expect(panel(page, "Library")).to_contain_text("1 mark")
    assert client.run("inspect", object="peas")["decisions"][0]["verdict"] == "pass"
    expect(panel(page, "Findings")).to_have_count(0)

    assert client.ask("mark", name="peas", clear=True)["ok"]
    assert client.run("inspect")["decisions"][0]["verdict"] == "fail"
    button(page, "This one is good: add it").click()
    expect(panel(page, "Library")).to_contain_text("2 samples")
    headline(page).to_have_text("Taught")
    button(page, "Inspect").click()
    headline(page).to_have_text("Pass")
