#!/usr/bin/env python3
"""What undo and the sandbox add to a command, in CPU time. docs/benchmarks.md has the results.

Each row compares two commands in interleaved rounds, so a busy machine weighs on both. Needs Linux.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from undo import EDITED, Project, prepare

PR_SET_CHILD_SUBREAPER = 36
FILES_IN_A_PACKAGE = 100
EDIT = f"echo $$ >> {EDITED}"
WRITES = 'cd "$(mktemp -d)" && for n in $(seq 5000); do echo > "$n"; done; rm -r "$PWD"'
Case = tuple[Project, list[str]]


def add_packages(project: Project, files: int) -> None:
    """Hard links to one package, as pnpm installs them."""
    store = project.home / "store"
    store.mkdir()
    for number in range(FILES_IN_A_PACKAGE):
        (store / f"{number}.js").write_text("module.exports = 1;\n")
    for package in range(files // FILES_IN_A_PACKAGE):
        folder = project.root / "node_modules" / f"package-{package}"
        folder.mkdir(parents=True)
        for file in store.iterdir():
            os.link(file, folder / file.name)
    with (project.root / ".gitignore").open("a") as ignored:
        ignored.write("node_modules/\n")


def cpu_of_children() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def command(project: Project, line: str, *, sandboxed: bool) -> Case:
    call = [str(project.binary), "tool", "run_command", json.dumps({"command": line}), "--auto"]
    place = ["--sandbox-backend", "native"] if sandboxed else ["--disposable-environment"]
    return project, call + place


def sample(case: Case) -> tuple[float, float]:
    """Milliseconds of CPU, for the whole process tree, and of wall time."""
    project, call = case
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(project.home)}
    cpu_before = cpu_of_children()
    began = time.perf_counter()
    subprocess.run(call, cwd=project.root, env=environment, check=True, capture_output=True)
    wall = time.perf_counter() - began
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return (cpu_of_children() - cpu_before) * 1000, wall * 1000


def compare(name: str, cases: tuple[Case, Case], rounds: int) -> None:
    for case in cases:
        sample(case)
    time.sleep(3)  # Files as young as a snapshot are read again by the next.
    samples = [[sample(case) for case in cases] for _ in range(rounds)]
    cells = [name]
    for measure in range(2):
        ours, other = (statistics.median(row[at][measure] for row in samples) for at in range(2))
        cells.append(f"{ours:.0f} / {other:.0f} ms ({ours / other:.2f}x)")
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a source tree; it is only read")
    parser.add_argument("--snapcontext", type=Path, default=Path("target/release/snapcontext"))
    parser.add_argument("--package-files", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    binary = arguments.snapcontext.resolve()
    # The sandbox's processes end just after the run, and their time must count too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    print("| Compared | CPU | Wall |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        real = prepare(Path(folder, "real"), arguments.source, binary)
        small = prepare(Path(folder, "small"), None, binary)
        crowded = prepare(Path(folder, "crowded"), None, binary)
        add_packages(crowded, arguments.package_files)
        rows = {
            f"A command on {arguments.source.name} / `git status`": (
                command(real, EDIT, sandboxed=False),
                (real, ["git", "status"]),
            ),
            "A sandboxed command beside node_modules / without": (
                command(crowded, EDIT, sandboxed=True),
                command(small, EDIT, sandboxed=True),
            ),
            "Writing 5,000 files in the sandbox / outside": (
                command(small, WRITES, sandboxed=True),
                command(small, WRITES, sandboxed=False),
            ),
        }
        for name, cases in rows.items():
            compare(name, cases, arguments.rounds)


if __name__ == "__main__":
    main()
