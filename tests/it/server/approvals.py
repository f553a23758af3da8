"""Approves things on the web page. outside.rs holds the project and the model's script."""

import shutil
import sys

from playwright.sync_api import Page, expect, sync_playwright

URL, KEY = sys.argv[1:3]
PATIENCE_MS = 90_000


def approve_one_part(page: Page) -> None:
    page.get_by_label("Apply part 2").uncheck()
    page.get_by_role("button", name="Always").click()
    expect(page.locator(".toast")).to_contain_text("Always applies every part")
    page.get_by_role("button", name="Approve").click()


def decline_an_oddly_named_file(page: Page) -> None:
    expect(page.locator(".question")).to_contain_text("in plain sight")
    page.get_by_role("button", name="Decline").click()
    expect(page.get_by_role("region", name="Outcome")).to_be_visible()


def read_the_inbox(page: Page) -> None:
    page.goto(f"{URL}/#/inbox")
    expect(page.locator("main")).to_contain_text("before we alert\\u{e0041}")
    expect(page.locator("main")).to_contain_text("It replaces memory 1.")


def main() -> None:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{URL}/#key={KEY}")
        page.get_by_role("textbox", name="Task").fill("Change things")
        page.keyboard.press("Enter")
        approve_one_part(page)
        decline_an_oddly_named_file(page)
        read_the_inbox(page)


main()
