#!/usr/bin/env python3
"""Fits the weights of src/index/rank/weights.rs. Needs numpy and scipy.

    fit.py history --bin PATH [--tasks 80] GIT_DIR... > short.jsonl
    fit.py issues --bin PATH TASKS.jsonl > long.jsonl
    fit.py fit [--write] short.jsonl long.jsonl

The first two record what `snapcontext context --signals` says of each task, with the right answer.
`history` takes the tasks of `snapcontext bench context`, and `issues` those of score.py. `fit` is a
softmax regression over each task's files, and over the chunks of each right file. It is drawn
towards the weights as they are, so a signal that these tasks lack keeps its weight. Some signals
depend on the weights, so record and fit again after a large change.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import score
from numpy.typing import NDArray
from scipy.optimize import minimize

Json = dict[str, Any]
Numbers = NDArray[np.float64]
# A row of signals for each candidate, and which of them are right.
Choice = tuple[Numbers, NDArray[np.bool_]]

WEIGHTS = Path(__file__).resolve().parent.parent / "src/index/rank/weights.rs"
ROW = re.compile(r"\(Signal::(\w+), \[(\S+), (\S+)\], \[(\S+), (\S+)\]\)")
# A fresh checkout has no changes and no failing tests, so these tasks can only mislead about them.
# A commit's title names the function that it fixes, where a user names the one that they call.
BY_JUDGEMENT = {"Changed", "CommonFrame", "Diagnostic", "FailingTest", "UnderTest", "CalledByNamed"}
# Every other signal is evidence, which never counts against a file.
MAY_BE_NEGATIVE = {"Size", "Importers", "IsType", "IsHead", "IsInlineTest", "IsConstructor", "IsPrivate"}
PULL = 1.5
FOLDS = 4


def run(command: list[str | Path], folder: Path, text: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, cwd=folder, input=text, capture_output=True, text=True, check=True, env=env)
    return done.stdout


def record_history(binary: str, git_dir: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        tree = Path(home, "tree")
        env = {"HOME": home, "PATH": "/usr/bin:/bin"}
        run(["git", "clone", "-q", "--shared", git_dir, tree], Path(home))
        listed = run([binary, "bench", "context", "--list", "--json", "--commits", str(count)], tree, env=env)
        for fix in json.loads(listed)["fixes"]:
            run(["git", "checkout", "-qf", fix["commit"] + "^"], tree)
            found = json.loads(run([binary, "context", "--signals", "-"], tree, fix["task"], env=env))
            for file in found["files"]:
                lines = [place["line"] for place in fix["places"] if place["path"] == file["path"]]
                file["right"] = bool(lines)
                for line in lines:
                    around = [it for it in file["chunks"] if it["lines"][0] <= line <= it["lines"][1]]
                    if around:
                        min(around, key=lambda it: it["lines"][1] - it["lines"][0])["right"] = True
            emit(found, str(git_dir))


def record_issues(binary: str, tasks: Path) -> None:
    for task in score.load_tasks(tasks, None):
        root = score.release_dir(task.package, task.version, score.DEFAULT_CACHE)
        found = json.loads(run([binary, "context", "--signals", "-"], root, task.query))
        for file in found["files"]:
            file["right"] = file["path"] in task.files
            for chunk in file["chunks"]:
                chunk["right"] = f"{file['path']}::{chunk['name']}" in task.symbols
        emit(found, task.package)


def emit(found: Json, project: str) -> None:
    for file in found["files"]:
        if not file["right"]:
            del file["chunks"]
    print(json.dumps(found | {"project": project}), flush=True)


def choice(items: list[Json], length: float, names: list[str]) -> Choice:
    """A row of signals for each item, for a short and for a long task, and which items are right."""
    rows = np.array([[it["signals"].get(name, 0) * it.get("share", 1) for name in names] for it in items])
    return np.hstack([rows * (1 - length), rows * length]), np.array([it.get("right", False) for it in items])


def regress(choices: list[Choice], start: Numbers, names: list[str]) -> Numbers:
    choices = [it for it in choices if it[1].any()]
    rows = np.vstack([it[0] for it in choices])
    wanted = np.concatenate([it[1] / it[1].sum() for it in choices])
    sizes = [len(it[1]) for it in choices]
    firsts = np.cumsum([0, *sizes[:-1]])

    def loss(weights: Numbers) -> tuple[float, Numbers]:
        scores = rows @ weights
        scores -= np.repeat(np.maximum.reduceat(scores, firsts), sizes)
        scores -= np.repeat(np.log(np.add.reduceat(np.exp(scores), firsts)), sizes)
        drift = weights - start
        return PULL * drift @ drift - wanted @ scores, 2 * PULL * drift + rows.T @ (np.exp(scores) - wanted)

    bounds = [
        (weight, weight) if name in BY_JUDGEMENT else (None if name in MAY_BE_NEGATIVE else 0, None)
        for name, weight in zip(names * 2, start)
    ]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x


def rank(candidates: Choice, weights: Numbers) -> int:
    rows, right = candidates
    scores = rows @ weights
    return int((scores > scores[right].max()).sum()) + 1 if right.any() else 10**6


def fit(paths: list[Path], write: bool) -> None:
    source = WEIGHTS.read_text()
    table = ROW.findall(source)
    names = [row[0] for row in table]
    tasks = [json.loads(line) | {"set": path.name} for path in paths for line in path.open()]
    projects = sorted({task["project"] for task in tasks})
    fitted = []
    for level, columns in (("files", (1, 2)), ("chunks", (3, 4))):
        start = np.array([float(row[column]) for column in columns for row in table])
        cases = []
        for task in tasks:
            groups = [task["files"]] if level == "files" else [it.get("chunks") for it in task["files"]]
            fold = projects.index(task["project"]) % FOLDS
            cases += [(task["set"], fold, choice(it, task["length"], names)) for it in groups if it]
        if level == "chunks":
            cases = [case for case in cases if case[2][1].any()]
        fitted.append(regress([case[2] for case in cases], start, names))
        apart = [regress([case[2] for case in cases if case[1] != fold], start, names) for fold in range(FOLDS)]
        for path in paths:
            for label, weights in (("before", [start] * FOLDS), ("fitted", [fitted[-1]] * FOLDS), ("held out", apart)):
                ranks = np.array([rank(case[2], weights[case[1]]) for case in cases if case[0] == path.name])
                shares = "  ".join(f"@{k} {100 * (ranks <= k).mean():.1f}" for k in (1, 3, 5, 10))
                print(f"{level:7}{path.name:16}{label:9}{len(ranks):5}  {shares}")

    def row(match: re.Match[str]) -> str:
        at = names.index(match[1])
        file, chunk = ([round(float(it[at + half]), 1) + 0.0 for half in (0, len(names))] for it in fitted)
        return f"(Signal::{match[1]}, {file}, {chunk})"

    source = ROW.sub(row, source)
    print(*(match[0] for match in ROW.finditer(source)), sep="\n")
    if write:
        WEIGHTS.write_text(source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["history", "issues", "fit"])
    parser.add_argument("paths", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--bin", type=lambda text: str(Path(text).resolve()))
    parser.add_argument("--tasks", type=int, default=80, help="per repository")
    parser.add_argument("--write", action="store_true", help="put the weights into the source")
    args = parser.parse_intermixed_args()
    if args.step == "fit":
        fit(args.paths, args.write)
    elif not args.bin:
        parser.error("recording needs --bin")
    elif args.step == "history":
        for git_dir in args.paths:
            record_history(args.bin, git_dir, args.tasks)
    else:
        for tasks in args.paths:
            record_issues(args.bin, tasks)


if __name__ == "__main__":
    main()
