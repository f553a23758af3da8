"""Watches a command on the web page. outside.rs holds the project and the model's script."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

URL, KEY, GO = sys.argv[1:4]
PATIENCE_MS = 90_000


def main() -> None:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{URL}/#key={KEY}")
        page.get_by_role("textbox", name="Task").fill("Build it")
        page.keyboard.press("Enter")
        log = page.locator(".log")
        expect(log).to_contain_text("step 30.")
        timer = log.get_by_text("running for")
        expect(timer).not_to_have_text(timer.inner_text())

        Path(GO).touch()
        expect(page.get_by_role("region", name="Outcome")).to_contain_text("not tested")
        expect(log).to_contain_text("[exit code 3]")
        expect(log).not_to_contain_text("running for")
        expect(log).not_to_contain_text("step 1.")
        log.get_by_text("earlier lines").click()
        expect(log).to_contain_text("step 1.")


main()
