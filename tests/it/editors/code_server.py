"""Uses the extension in code-server as a person would, in the current folder's project."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

PATIENCE = 180


def until(page: Page, happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not happened():
        assert time.monotonic() < deadline
        page.wait_for_timeout(200)


def pick(page: Page, text: str) -> None:
    """A file, or after `>` a command."""
    page.keyboard.press("F1")
    page.locator(".quick-input-box input").fill(text)
    page.locator(".quick-input-list .monaco-list-row", has_text=text.lstrip(">")).first.click()


def use(page: Page) -> None:
    calc, status = Path("calc.py"), page.locator(".statusbar")
    page.get_by_role("treeitem", name="main.py").click()
    expect(page.locator(".editor-instance")).to_contain_text("import")
    pick(page, ">SnapContext: Add to Context")
    expect(status).to_contain_text("1 attached")

    pick(page, ">SnapContext: Run a Task")
    expect(page.locator(".quick-input-widget")).to_contain_text("What should SnapContext do?")
    page.keyboard.type("make add add\n")
    expect(page.locator(".editor.modified")).to_contain_text(re.compile(r"a\s\+\sb"))
    expect(page.locator(".notifications-toasts")).to_contain_text("Edit calc.py?")
    assert "a - b" in calc.read_text()
    page.get_by_role("button", name="Yes", exact=True).click()
    expect(page.locator(".output-view")).to_contain_text(re.compile(r"It\sadds\snow.*\[finished\]"))
    assert "a + b" in calc.read_text()

    pick(page, ">SnapContext: Review the Last Run")
    expect(page.locator(".editor-instance")).to_contain_text(re.compile(r"\+\s+return\sa\s\+\sb"))
    pick(page, ">SnapContext: Revert the Last Run")
    page.get_by_role("button", name="Revert", exact=True).click()
    until(page, lambda: "a - b" in calc.read_text())

    pick(page, ">SnapContext: Open the Web Page")
    address = page.locator(".dialog-message-detail", has_text="http://127.0.0.1").inner_text()
    served = page.context.browser.new_page()
    served.goto(address, timeout=PATIENCE * 1000)
    expect(served.locator("textarea").first).to_be_visible()


def main(tools: str, extension: str, binary: str) -> None:
    # It needs its own Node.
    os.environ["PATH"] = f"{tools}:{os.environ['PATH']}"
    data = Path.home() / "code-server"
    settings = {
        "snapcontext.path": binary,
        "workbench.startupEditor": "none",
        "chat.disableAIFeatures": True,
        "remote.autoForwardPorts": False,
    }
    for scope in ("User", "Machine"):
        (data / scope).mkdir(parents=True)
        (data / scope / "settings.json").write_text(json.dumps(settings))
    # With no gallery, it asks no marketplace.
    os.environ["EXTENSIONS_GALLERY"] = "{}"
    program = [f"{tools}/code-server", "--user-data-dir", str(data), "--extensions-dir", str(data / "extensions")]
    subprocess.run([*program, "--install-extension", extension], check=True)
    quiet = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
    # It makes up a password, and keeps it in the private home.
    serving = [*program, *quiet, "--bind-addr", "127.0.0.1:0"]
    server = subprocess.Popen(serving, stdout=subprocess.PIPE, text=True, start_new_session=True)
    with server, sync_playwright() as driver:
        try:
            address = next(it[1] for line in server.stdout if (it := re.search(r"listening on (http\S+)", line)))
            password = re.search(r"password: (\S+)", (Path.home() / ".config/code-server/config.yaml").read_text())
            only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=[only_loopback]).new_page()
            page.set_default_timeout(PATIENCE * 1000)
            expect.set_options(timeout=PATIENCE * 1000)
            page.request.post(f"{address}login", form={"password": password[1]})
            page.goto(f"{address}?folder={Path.cwd()}")
            use(page)
        finally:
            # The command is a wrapper, which passes no signal on.
            os.killpg(server.pid, signal.SIGTERM)
    print("every step was seen")


main(*sys.argv[1:])
