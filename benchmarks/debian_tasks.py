#!/usr/bin/env python3
"""Derive localization tasks in C, Go, Rust, Java and JavaScript from Debian 12's source packages.

A patch's description is the task, and the source files that it changes are the answer. Each tree
is unpacked without its patches and without debian/. The output is a task file for score.py and
bm25.py; docs/benchmarks.md has the method. Needs apt-get and dpkg-source, but not root.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from score import DEFAULT_CACHE, Task

PACKAGES = {
    "c": """curl libxml2 tiff expat libarchive openssh sudo nginx redis haproxy tmux libgit2
        jq libpng1.6 openjpeg2 dnsmasq libwebp""",
    "go": """gh caddy prometheus docker.io containerd libpod runc git-lfs crowdsec syncthing
        golang-github-containers-image golang-golang-x-net lxd""",
    "rust": """cargo rustc""",
    "java": """netty tomcat10 jetty9 zookeeper gradle tomcat9""",
    "js": """node-webpack node-express node-nodeunit nodejs""",
}
EXTENSIONS = {
    "c": (".c", ".h"),
    "go": (".go",),
    "rust": (".rs",),
    "java": (".java",),
    "js": (".js", ".mjs", ".cjs"),
}
SOURCE = (
    "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    " http://deb.debian.org/debian bookworm main\n"
)
MIN_WORDS = 6
MAX_FILES = 3
MIN_PROJECT_FILES = 20
MAX_TASKS_PER_PACKAGE = 12
TEST = re.compile(
    r"(^|/)(tests?|testdata|__tests__|regress)/|[_.-](test|spec)s?\.\w+$|Tests?\.java$"
)
DIFF_START = re.compile(r"^(---|diff |Index: |={20})", re.MULTILINE)
CHANGED = re.compile(r"^\+\+\+ [^/\s]+/(\S+)", re.MULTILINE)
DESCRIBING_FIELD = re.compile(r"^(Subject|Description):\s*(\[[^]]*\]\s*)*", re.IGNORECASE)
OTHER_FIELD = re.compile(
    r"^\s*(From [0-9a-f]{7}|commit [0-9a-f]{7}|\(cherry.picked|(From|Date|Authors?|Origin|Bugs?"
    r"|Forwarded|Cc|Link|Fixes|Closes|\w+(-\w+)+):)",
    re.IGNORECASE,
)


def apt(state: Path, *arguments: str, cwd: Path | None = None) -> bool:
    """Run apt-get with a source list and a state of its own."""
    options = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": state / "lists",
        "Dir::Cache": state,
    }
    command = ["apt-get", *(f"-o{key}={value}" for key, value in options.items()), *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, check=False).returncode == 0


def unpack(package: str, state: Path, tree: Path, packaging: Path) -> None:
    with tempfile.TemporaryDirectory(dir=state) as name:
        scratch = Path(name)
        if not apt(state, "source", "--download-only", "--only-source", package, cwd=scratch):
            raise OSError(f"apt-get cannot fetch the source of {package}")
        command = ["dpkg-source", "--skip-patches", "-x", str(next(scratch.glob("*.dsc"))), "tree"]
        subprocess.run(command, cwd=scratch, capture_output=True, check=True)
        shutil.rmtree(packaging, ignore_errors=True)
        (scratch / "tree" / "debian").rename(packaging)
        (scratch / "tree").rename(tree)


def description(patch: str) -> str:
    """The prose above the diff, without mail headers, trailers or the list of changed files."""
    lines = DIFF_START.split(patch, maxsplit=1)[0].splitlines()
    kept = [line for line in lines if not OTHER_FIELD.match(line) and " | " not in line]
    text = "\n".join(DESCRIBING_FIELD.sub("", line) for line in kept).strip()
    # A mail's subject may be folded over several lines.
    if re.search(r"^Subject:", patch, re.MULTILINE):
        text = re.sub(r"\A(.*)\n (?=\S)", r"\1 ", text)
    return text


def tasks(language: str, package: str, tree: Path, packaging: Path) -> Iterator[Task]:
    extensions = EXTENSIONS[language]
    series = packaging / "patches" / "series"
    size = sum(path.suffix in extensions for path in tree.rglob("*"))
    if size < MIN_PROJECT_FILES or not series.is_file():
        return
    for name in re.findall(r"^[^#\s]+", series.read_text(errors="replace"), re.MULTILINE):
        patch = (series.parent / name).read_text(errors="replace")
        query = description(patch)
        changed = sorted({path for path in CHANGED.findall(patch) if (tree / path).is_file()})
        files = [path for path in changed if path.endswith(extensions) and not TEST.search(path)]
        if len(query.split()) >= MIN_WORDS and 1 <= len(files) <= MAX_FILES:
            yield Task(f"{package}/{name}", language, package, query, files, [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the task file to write")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="default: %(default)s")
    args = parser.parse_args()
    state = args.cache.resolve() / "debian" / "apt"
    (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text(SOURCE)
    if not apt(state, "update"):
        print("debian_tasks.py: apt-get update failed", file=sys.stderr)
        return 2
    chosen: list[Task] = []
    for language, packages in PACKAGES.items():
        for package in packages.split():
            # score.py looks for a task's tree under the name PACKAGE-VERSION.
            tree, packaging = args.cache / f"{language}-{package}", state.parent / package
            try:
                if not tree.is_dir():
                    unpack(package, state, tree, packaging)
            except (OSError, subprocess.CalledProcessError) as error:
                print(f"{package} is left out: {error}", file=sys.stderr)
                continue
            found = list(tasks(language, package, tree, packaging))
            count = min(len(found), MAX_TASKS_PER_PACKAGE)
            chosen += [found[i * len(found) // count] for i in range(count)]
        print(f"{language}: {sum(task.package == language for task in chosen)} tasks")
    args.out.write_text("".join(json.dumps(asdict(task)) + "\n" for task in chosen))
    return 0


if __name__ == "__main__":
    sys.exit(main())
