#!/usr/bin/env python3
"""Time `snapcontext context` on a source tree, side by side with `rg -c` and `ctags -R`.

Every figure is the wall time of a whole process with the tree in the page cache. Warm queries, rg
and queries after an edit take turns, so that a change in load hits them alike. The edited file is
restored afterwards. A peak is never below this script's own size, which a child inherits.
Exit status: 0, or 2 when a command failed.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
# A file written within the last tick of the file clock is read again by the next query.
SETTLE_S = 0.05


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def run(command: list[str], tree: Path, home: Path) -> Cost:
    env = os.environ | {"SNAPCONTEXT_HOME": str(home)}
    null = subprocess.DEVNULL
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=tree, env=env, stdin=null, stdout=null, stderr=null)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def size_mib(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir()) / MIB


def report(label: str, costs: list[Cost]) -> float:
    seconds = statistics.median(cost.seconds for cost in costs)
    cpu = statistics.median(cost.cpu_seconds for cost in costs)
    peak = max(cost.peak_mib for cost in costs)
    print(f"{label:<24}{seconds * 1000:>10.1f} ms{cpu * 1000:>10.1f} ms CPU{peak:>8.0f} MiB peak")
    return seconds


def measure(args: argparse.Namespace, scratch: Path) -> None:
    tree, home = args.tree.resolve(), scratch / "home"
    query = [args.bin, "context", "--json", "--directory", ".", args.task]
    grep = ["rg", "-c", args.word, "."]
    run(grep, tree, home)

    cold, tags = [], []
    for _ in range(args.cold_runs):
        shutil.rmtree(home, ignore_errors=True)
        cold.append(run(query, tree, home))
        if not args.no_ctags:
            tags.append(run(["ctags", "-R", "-f", str(scratch / "tags"), "."], tree, home))
    cold_s = report("cold index", cold)
    if tags:
        print(f"  cold / ctags: {cold_s / report('ctags -R', tags):.2f}")
    source, index = size_mib(tree), size_mib(home)
    print(f"  source {source:.0f} MiB, index {index:.0f} MiB: {index / source:.2f}")

    if index < source / 100:
        raise OSError(f"next to nothing of {tree} was indexed; look at its ignore files")

    warm, greps, edited = [], [], []
    victim = tree / args.edit
    original = victim.read_bytes()
    try:
        for turn in range(args.runs):
            warm.append(run(query, tree, home))
            greps.append(run(grep, tree, home))
            victim.write_bytes(original + b"\n" * (turn + 1))
            time.sleep(SETTLE_S)
            edited.append(run(query, tree, home))
    finally:
        victim.write_bytes(original)
    warm_s = report("warm query", warm)
    print(f"  warm / rg: {warm_s / report('rg -c', greps):.2f}")
    print(f"  edited / warm: {report('query after an edit', edited) / warm_s:.2f}")

    for part in args.part:
        cost = run(query, tree / part, scratch / "parts")
        mib = size_mib(tree / part)
        print(
            f"cold index of {part}: {mib:.0f} MiB, {cost.cpu_seconds / mib * 1000:.0f} ms CPU/MiB"
        )
    print(
        f"cold index of all: {source:.0f} MiB, {cold[0].cpu_seconds / source * 1000:.0f} ms CPU/MiB"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("tree", type=Path)
    add("--bin", required=True, type=os.path.abspath, metavar="PATH")
    add("--task", required=True, help="the query")
    add("--word", required=True, help="what rg counts")
    add("--edit", required=True, metavar="FILE", help="the file to edit, relative to the tree")
    add("--runs", type=int, default=21)
    add("--cold-runs", type=int, default=3)
    add("--no-ctags", action="store_true")
    add("--part", action="append", default=[], metavar="DIR", help="also index this folder alone")
    args = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            measure(args, Path(scratch))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"index_speed.py: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
