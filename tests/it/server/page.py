"""Uses the web page as a person would. outside.rs holds the project and the model's script."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

URL, KEY, MARKUP = sys.argv[1:4]
ROOT = Path(sys.argv[4])
CART = ROOT / "shop/cart.py"
PATIENCE_MS = 90_000


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).first.click()


def visit(page: Page, view: str) -> None:
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()


def give(page: Page, kind: str, task: str) -> None:
    page.get_by_role("radio", name=kind, exact=True).check()
    page.get_by_role("textbox", name="Task").fill(task)
    page.keyboard.press("Enter")


def shows_markup_as_text(page: Page) -> None:
    expect(page.locator("main")).to_contain_text(MARKUP)
    assert page.locator("main img, main a[href^=javascript]").count() == 0


def sign_in(page: Page) -> None:
    page.goto(URL)
    page.get_by_label("key").fill("wrong")
    press(page, "Open")
    expect(page.get_by_role("alert")).to_have_text("That key is wrong.")
    page.goto(f"{URL}/#key={KEY}")
    expect(page.get_by_role("heading", name="What should change in project?")).to_be_visible()
    assert KEY not in page.url


def approve_a_task(page: Page) -> None:
    give(page, "Edit and test", "Fix the total")
    question = page.get_by_role("region", name="Edit shop/cart.py?")
    expect(question.locator(".added")).to_contain_text("return sum(")
    page.goto(URL)
    expect(question.locator(".removed")).to_contain_text("return min(")
    assert "min(" in CART.read_text()
    page.keyboard.press("y")
    page.get_by_role("region", name=f"Edit {MARKUP}.txt?").get_by_text("Approve").click()
    outcome = page.get_by_role("region", name="Outcome")
    expect(outcome).to_contain_text("fails without the change")
    expect(page.locator("#verdict")).to_have_text("proven")
    assert "sum(" in CART.read_text()
    expect(page.locator(".prose strong")).to_have_text("total")
    outcome.get_by_text("2 files changed").click()
    expect(outcome.locator(".added")).to_have_text([MARKUP, "return sum(map(price, items))"])
    shows_markup_as_text(page)


def decline_and_revert(page: Page) -> None:
    give(page, "Edit", "One more file")
    page.get_by_label("What to do instead").fill("not that file")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Outcome").nth(1)).to_contain_text("refused")
    assert not (ROOT / "extra.txt").exists()
    press(page, "Revert")
    expect(page.get_by_role("region", name="Outcome").first).to_contain_text("reverted")
    expect(page.locator("#verdict")).to_have_text("changed since the tests")
    assert "min(" in CART.read_text()
    visit(page, "History")
    shows_markup_as_text(page)
    press(page, "Redo")
    expect(page.locator("#verdict")).to_have_text("proven")


def stop_a_stream_and_run_a_plan(page: Page) -> None:
    page.keyboard.press("n")
    give(page, "Ask", "Think for ever")
    expect(page.locator(".prose")).to_contain_text("Still")
    page.reload()
    expect(page.locator(".prose")).to_contain_text("Still")
    press(page, "Stop")
    expect(page.get_by_role("region", name="Outcome")).to_contain_text("stopped")
    give(page, "Plan", "Document it")
    expect(page.locator(".plan li")).to_contain_text("pending")
    page.get_by_role("region", name="Run this plan?").get_by_text("Approve").click()
    page.get_by_role("region", name="Edit CHANGES?").get_by_text("Approve").click()
    expect(page.get_by_role("region", name="Outcome")).to_contain_text("done")
    visit(page, "Status")
    expect(page.get_by_role("region", name="Last plan")).to_contain_text("write the changelog")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("exactly what was tested")


def explore_the_graph_and_edit(page: Page) -> None:
    page.keyboard.press("3")
    expect(page.locator(".wire")).to_have_count(1)
    page.get_by_role("button", name="shop/", exact=True).dblclick()
    shows_markup_as_text(page)
    press(page, "shop/prices.py")
    expect(page.locator(".wire.in")).to_have_count(2)
    expect(page.get_by_role("complementary", name="Details")).to_contain_text("Imported by (2)")
    page.get_by_role("link", name="Open the file").click()
    shows_markup_as_text(page)
    press(page, "Edit")
    page.get_by_label("Content of shop/prices.py").fill("RATE = 2\n")
    page.keyboard.press("Control+s")
    expect(page.locator(".line")).to_have_text(["RATE = 2"])
    assert (ROOT / "shop/prices.py").read_text() == "RATE = 2\n"
    page.get_by_label("Find a file or text").fill("RATE")
    press(page, "Search the text")
    expect(page.get_by_label("Results").get_by_role("link")).to_have_text("shop/prices.py")


def review_the_inbox(page: Page) -> None:
    visit(page, "Inbox")
    shows_markup_as_text(page)
    press(page, "Accept")
    expect(page.locator("main")).to_contain_text("Nothing awaits your review")


def use_a_phone_in_the_dark(page: Page) -> None:
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.set_viewport_size({"width": 360, "height": 700})
    landmarks = {"Files": ".tree", "Graph": ".box", "History": ".step", "Tasks": ".composer"}
    for view, landmark in landmarks.items():
        visit(page, view)
        expect(page.locator(landmark).first).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view
    page.goto(f"{URL}/docs")
    expect(page.locator("main")).to_contain_text("/api/v1/tasks/{id}/revert")


def main() -> None:
    expect.set_options(timeout=PATIENCE_MS)
    faults: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        sign_in(page)
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda sent: sent.url.startswith(URL) or faults.append(sent.url))
        approve_a_task(page)
        decline_and_revert(page)
        stop_a_stream_and_run_a_plan(page)
        explore_the_graph_and_edit(page)
        review_the_inbox(page)
        use_a_phone_in_the_dark(page)
    assert not faults, faults


main()
