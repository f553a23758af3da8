#!/usr/bin/env python3
"""Draw the chat's pictures: run the binary in tmux against a scripted model, and save the screens."""

from __future__ import annotations

import argparse
import html
import re
import subprocess
import tempfile
import time
from pathlib import Path

from chat import Json, call, environment, serve

CELL, LINE, MARGIN = 8.4, 18, 16
THEMES = {
    "dark": {"0": "#1c1e24", "39": "#d8dce4", "31": "#f07178", "32": "#8fce7a", "34": "#6fa8f5"}
    | {"35": "#cf8ce6", "36": "#5ccfd6"},
    "light": {"0": "#ffffff", "39": "#24292f", "31": "#c4262e", "32": "#1a7f37", "34": "#0b5cc4"}
    | {"35": "#9a32b3", "36": "#0a7f8c"},
}
FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": "from shop.prices import discounted\n\n\ndef total(prices, percent=0):\n"
    "    return sum(discounted(price, percent) for price in prices)\n",
    "shop/prices.py": 'def discounted(price, percent):\n    """The price with a percentage off."""\n'
    "    return round(price - percent, 2)\n",
    "test_cart.py": "import unittest\n\nfrom shop.cart import total\n\n\n"
    "class CartTest(unittest.TestCase):\n    def test_discount(self):\n"
    "        self.assertEqual(total([20, 30], percent=10), 45)\n",
    ".gitignore": "__pycache__\n",
}
SCRIPT: list[Json] = [
    call("search", "The discount looks like an amount, not a percentage.", pattern="discounted"),
    call(
        "edit_file",
        path="shop/prices.py",
        old_string="price - percent",
        new_string="price * (1 - percent / 100)",
    ),
    {
        "content": "`discounted` took the **number** off instead of the percentage. Now:\n\n"
        "```python\nassert total([20, 30], percent=10) == 45  # was 30\n```"
    },
]


def svg(capture: str, columns: int, theme: dict[str, str]) -> str:
    lines = capture.rstrip().split("\n")
    width, height = columns * CELL + 2 * MARGIN, len(lines) * LINE + 2 * MARGIN
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" {font}>',
        f'<rect width="100%" height="100%" rx="8" fill="{theme["0"]}"/>',
    ]
    colour = "39"
    modes: set[str] = set()
    for row, line in enumerate(lines):
        column, y = 0, MARGIN + row * LINE
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            for code in re.sub(r"38;5;(\d)", r"3\1", codes).split(";"):
                colour = "39" if code == "0" else code if code in theme else colour
                modes = set() if code == "0" else modes | {code}
            fill = theme["0" if "7" in modes else colour]
            if text and "7" in modes:
                box = f'x="{MARGIN + column * CELL:.1f}" y="{y}" width="{len(text) * CELL:.1f}"'
                parts.append(f'<rect {box} height="{LINE}" fill="{theme[colour]}"/>')
            style = ' font-weight="bold"' * ("1" in modes) + ' opacity=".6"' * ("2" in modes)
            for word in re.finditer(r"\S+", text):
                place = f'x="{MARGIN + (column + word.start()) * CELL:.1f}" y="{y + 14}"'
                parts.append(f'<text {place} fill="{fill}"{style}>{html.escape(word[0])}</text>')
            column += len(text)
    return "".join(parts) + "</svg>\n"


def record(binary: Path, view: str, columns: int, home: Path) -> str:
    script = iter(SCRIPT)
    prices = {"scripted": {"input": 3, "output": 15}}
    url = serve(lambda _: next(script))
    variables = environment(home, url, context_window=64_000, prices=prices)
    for name, text in FILES.items():
        (home / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "shop" / name).write_text(text)

    def run(*command: str) -> str:
        return subprocess.check_output(command, cwd=home / "shop", env=variables, text=True)

    def tmux(*words: str) -> str:
        return run("tmux", "-u", "-f", "/dev/null", "-S", str(home / "socket"), *words)

    def wait_for(text: str) -> None:
        deadline = time.monotonic() + 120
        while text not in (screen := tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{text!r} never showed:\n{screen}")
            time.sleep(0.1)

    run("git", "init", "-q")
    flags = ["--sandbox-backend", "native", "--test-command", "python3 -m unittest"]
    tmux("new-session", "-d", "-x", str(columns), "-y", "39", str(binary), view, *flags)
    try:
        wait_for("Describe")
        tmux("send-keys", "/fix the cart's total is too low with a discount", "Enter")
        wait_for("[y] yes")
        tmux("send-keys", "y")
        wait_for("proven")
        return tmux("capture-pane", "-p", "-e")
    finally:
        tmux("kill-server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/snapcontext"))
    parser.add_argument("--theme", choices=THEMES, default="dark")
    parser.add_argument("--into", type=Path, default=Path("docs/images"))
    arguments = parser.parse_args()
    arguments.into.mkdir(parents=True, exist_ok=True)
    for view, columns in [("chat", 90), ("tui", 140)]:
        with tempfile.TemporaryDirectory() as home:
            capture = record(arguments.binary.resolve(), view, columns, Path(home))
        picture = svg(capture, columns, THEMES[arguments.theme])
        (arguments.into / f"{view}.svg").write_text(picture)


if __name__ == "__main__":
    main()
