"""Formats the file that was just edited, if the project has chosen a formatter.

A hook runs outside the sandbox in any repository, so only formatters whose
settings cannot run code are listed.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Formatter(NamedTuple):
    suffixes: str
    command: list[str]
    # Files that show the choice, each with a text that it must hold.
    signs: dict[str, str]


FORMATTERS = [
    Formatter(
        ".py .pyi",
        ["ruff", "format", "--no-cache", "--force-exclude"],
        {"ruff.toml": "", ".ruff.toml": "", "pyproject.toml": "[tool.ruff"},
    ),
    Formatter(".go", ["gofmt", "-w"], {"go.mod": ""}),
    Formatter(".c .h .cc .cpp .hpp", ["clang-format", "-i"], {".clang-format": ""}),
]


def is_chosen(formatter: Formatter, file: Path, root: Path) -> bool:
    return any(
        (folder / name).is_file() and text.encode() in (folder / name).read_bytes()
        for folder in file.parents
        if folder.is_relative_to(root)
        for name, text in formatter.signs.items()
    )


def main() -> int:
    event = json.load(sys.stdin.buffer)
    file, root = Path(event["tool_input"]["file_path"]), Path(event["cwd"])
    for formatter in FORMATTERS:
        if file.suffix in formatter.suffixes.split() and is_chosen(formatter, file, root):
            if not shutil.which(formatter.command[0]):
                print(f"{formatter.command[0]} is not on the PATH", file=sys.stderr)
                return 1
            ran = subprocess.run([*formatter.command, file], check=False)
            # Exit code 2 shows the formatter's complaint to the model.
            return 2 if ran.returncode else 0
    return 0


sys.exit(main())
