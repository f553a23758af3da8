#!/usr/bin/env python3
"""The baseline for score.py's tasks: BM25 over whole files (k1 1.2, b 0.75).

It is scored twice: over every text file, and over only the files that have the extensions of the
answer's language, which is a hint that snapcontext does not get.
"""

from __future__ import annotations

import argparse
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

from debian_tasks import EXTENSIONS
from score import (
    DEFAULT_CACHE,
    TOP,
    Answer,
    Result,
    load_tasks,
    measure,
    print_report,
    release_dir,
)

K1, B = 1.2, 0.75
MAX_BYTES = 1 << 20
WORD = re.compile(r"\w+")


def read_tree(root: Path) -> dict[str, Counter[str]]:
    documents = {}
    for path in sorted(root.rglob("*")):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_BYTES:
            data = path.read_bytes()
            if b"\0" not in data:
                name = path.relative_to(root).as_posix()
                text = f"{name} {data.decode(errors='replace')}"
                documents[name] = Counter(WORD.findall(text.lower()))
    return documents


def rank(documents: dict[str, Counter[str]], query: str) -> list[str]:
    lengths = {name: words.total() for name, words in documents.items()}
    average = sum(lengths.values()) / len(lengths)
    scores: defaultdict[str, float] = defaultdict(float)
    for word, repeats in Counter(WORD.findall(query.lower())).items():
        holders = [(name, words[word]) for name, words in documents.items() if word in words]
        rarity = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for name, count in holders:
            damping = K1 * (1 - B + B * lengths[name] / average)
            scores[name] += repeats * rarity * count * (K1 + 1) / (count + damping)
    return sorted(scores, key=lambda name: -scores[name])[:TOP]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", type=Path, required=True, metavar="FILE")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="default: %(default)s")
    args = parser.parse_args()
    by_root = defaultdict(list)
    for task in load_tasks(args.tasks, None):
        by_root[release_dir(task.package, task.version, args.cache)].append(task)
    results: defaultdict[str, list[Result]] = defaultdict(list)
    for root, tasks in by_root.items():
        everything = read_tree(root)
        extensions = EXTENSIONS.get(tasks[0].package, (".py",))
        code = {name: words for name, words in everything.items() if name.endswith(extensions)}
        for label, documents in [("every text file", everything), ("one language", code)]:
            results[label] += [Result(t, Answer(rank(documents, t.query), [], 0)) for t in tasks]
    for label, rows in results.items():
        print(f"\nBM25 over {label}")
        names = sorted({row.task.package for row in rows})
        groups = {name: measure([r for r in rows if r.task.package == name]) for name in names}
        print_report(measure(rows), groups)


if __name__ == "__main__":
    main()
