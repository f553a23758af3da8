#!/usr/bin/env python3
"""Measure what a proof costs beyond its two full runs, and that the hunk check keeps its budget."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

HEAD = "import time\nimport unittest\nfrom calc import add\n\n\nclass Calc(unittest.TestCase):\n"
OLD_TEST = "    def test_{n}(self):\n        time.sleep(1)\n        self.assertEqual(add({n}, 0), {n})\n\n"
NEW_TEST = "    def test_sum(self):\n        time.sleep(1)\n        self.assertEqual(add(2, 3), 5)\n"
IDLE_HUNKS = 40


def code(operator: str, constant: int) -> str:
    idle = "".join(f"\n\ndef unused_{n}():\n    return {constant}\n" for n in range(IDLE_HUNKS))
    return f"def add(a, b):\n    return a {operator} b\n{idle}"


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    environment = {**os.environ, "SNAPCONTEXT_HOME": str(folder.with_name("state"))}
    started = time.monotonic()
    ran = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    )
    return time.monotonic() - started, ran.stdout


def prove(binary: Path, folder: Path) -> tuple[float, dict[str, Any]]:
    seconds, output = timed([str(binary), "prove", "--json"], folder)
    proof: dict[str, Any] = json.loads(output)
    if proof["level"] != "proven":
        raise SystemExit(f"the change was not proven: {output}")
    return seconds, proof


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--tests", type=int, default=60, help="of one second each")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        folder.mkdir()
        tests = HEAD + "".join(OLD_TEST.format(n=n) for n in range(arguments.tests))
        (folder / "calc.py").write_text(code("-", 0))
        (folder / "test_calc.py").write_text(tests)
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            timed(git + words, folder)
        (folder / "calc.py").write_text(code("+", 0))
        (folder / "test_calc.py").write_text(tests + NEW_TEST)
        suite, _ = timed(["python3", "-B", "-m", "unittest"], folder)
        one_hunk, _ = prove(binary, folder)
        (folder / "calc.py").write_text(code("+", 1))
        many_hunks, proof = prove(binary, folder)
    extra = one_hunk - 2 * suite
    print(f"the suite, on the host: {suite:.1f} s")
    print(f"a proof: {one_hunk:.1f} s; beyond two runs, {extra:.1f} s or {extra / suite:.0%} of one")
    tried = IDLE_HUNKS + 1 - proof["hunks_not_tried"]
    print(f"with {IDLE_HUNKS + 1} hunks: {many_hunks - one_hunk:.1f} s more, for {tried} of them")


if __name__ == "__main__":
    main()
