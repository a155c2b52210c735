"""The page teaches from files."""

import base64

from playwright.sync_api import expect

from support.locators import button, headline, panel
from support.photos import can, write_spin
from support.videos import save

DROP = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def drop(page, path):
    page.evaluate(DROP, [path.name, base64.b64encode(path.read_bytes()).decode()])
    button(page, "Send and teach").click()


def test_a_dropped_video_or_chosen_photos_are_taught_and_a_bad_video_is_explained(daemon, address, visit, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    page = visit(address(daemon(web={"port": 0}, env={"TMPDIR": str(scratch)})))
    headline(page).to_have_text("Ready")
    drop(page, save(tmp_path / "half.mp4", [can(7, angle) for angle in range(0, 150, 5)]))
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(
        "alf.mp4 cannot be closed: less than a full"
    )
    expect(page.locator("body")).not_to_contain_text(str(scratch))

    drop(page, save(tmp_path / "Süße plums.mp4", [can(7, -angle) for angle in range(0, 400, 5)]))
    expect(panel(page, "Library")).to_contain_text("Süße plums")
    headline(page).to_have_text("Taught")
    expect(page.get_by_role("dialog")).to_be_hidden()

    button(page, "From files…").click()
    page.get_by_label("Video or photos").set_input_files(sorted(write_spin(tmp_path / "figs", 8).iterdir()))
    page.get_by_label("Object", exact=True).fill("peas")
    button(page, "Send and teach").click()
    expect(page.get_by_role("dialog")).to_contain_text("already in the library")
    page.get_by_label("Object", exact=True).fill("figs")
    button(page, "Send and teach").click()
    expect(panel(page, "Library")).to_contain_text("5 objects")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert not list(scratch.glob("*/dropped"))


def test_a_page_that_is_not_the_rigs_own_says_where_files_are_taught(serve, rig, visit, tmp_path):
    page = visit(serve())
    headline(page).to_have_text("Ready")
    drop(page, save(tmp_path / "a.mp4", [can(7, 0)]))
    expect(page.get_by_role("dialog")).to_contain_text("the rig's own dashboard")
