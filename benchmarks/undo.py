#!/usr/bin/env python3
"""Measure snapshots against `git status`, on a fresh repository made from each source tree."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

EDITED = "undo-benchmark.txt"


@dataclass
class Project:
    root: Path
    home: Path
    binary: Path

    def time(self, *command: str) -> float:
        """Milliseconds of wall time. Commands run on the host, so that no sandbox is timed."""
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "SNAPCONTEXT_DISPOSABLE_ENVIRONMENT": "1",
        }
        started = time.perf_counter()
        subprocess.run(command, cwd=self.root, env=environment, check=True, capture_output=True)
        return (time.perf_counter() - started) * 1000

    def git(self, *arguments: str) -> float:
        settings = ["user.name=benchmark", "user.email=b@example.invalid", "gc.auto=0"]
        return self.time("git", *(word for pair in settings for word in ("-c", pair)), *arguments)

    def tool(self, name: str, **arguments: str) -> float:
        return self.time(str(self.binary), "tool", name, json.dumps(arguments), "--auto")

    def command_step(self) -> float:
        return self.tool("run_command", command=f"echo $$ >> {EDITED}")

    def edit_step(self) -> float:
        return self.tool("write_file", path=EDITED, content=f"{time.time_ns()}\n")


def prepare(folder: Path, source: Path | None, binary: Path) -> Project:
    project = Project(folder / "project", folder / "home", binary)
    project.home.mkdir(parents=True)
    if source is None:
        project.root.mkdir()
    else:
        shutil.copytree(source, project.root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    (project.root / EDITED).write_text("start\n")
    project.git("init", "-q")
    project.git("-c", "core.compression=1", "add", "--force", ".")
    project.git("commit", "-qm", "Start")
    project.git("-c", "core.compression=1", "repack", "-adq", "--window=0")
    time.sleep(2)  # Git reads files again that are as new as its index.
    project.git("status")
    return project


def files_in(folder: Path) -> list[os.stat_result]:
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return [path.lstat() for path in paths if path.is_file()]


def measure(source: Path, binary: Path, rounds: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        project = prepare(Path(folder) / "real", source, binary)
        empty = prepare(Path(folder) / "empty", None, binary)
        first = project.command_step()
        # A hard link to one of git's objects takes no space.
        stored = sum(found.st_size for found in files_in(project.home) if found.st_nlink == 1)
        tree = files_in(project.root)
        samples = [
            (project.git("status"), project.command_step(), empty.command_step(), project.edit_step())
            for _ in range(rounds)
        ]
    status, step, floor, edit = (statistics.median(column) for column in zip(*samples))
    snapshot = (step - floor) / 2
    cells = [
        source.name,
        f"{len(tree):,} / {sum(found.st_size for found in tree) / 1e6:,.0f} MB",
        f"{status:.0f} ms",
        f"{snapshot:.0f} ms ({snapshot / status:.2f}x)",
        f"{step:.0f} ms",
        f"{edit:.0f} ms",
        f"{first / 1000:.1f} s / {stored / 1e6:.1f} MB",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+", help="source trees; they are only read")
    parser.add_argument("--snapcontext", type=Path, default=Path("target/release/snapcontext"))
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    print("| tree | files | `git status` | snapshot | command step | edit step | first step / stored |")
    print("|---|---|---|---|---|---|---|")
    for source in arguments.sources:
        print(measure(source, arguments.snapcontext.resolve(), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
