"""The wheel's only Python: it starts the binary under one of its names."""

import os
import signal
import subprocess
import sys
from importlib import metadata
from typing import NoReturn


def run(name: str) -> NoReturn:
    files = metadata.files("snapcontext") or []
    found = [str(it.locate()) for it in files if it.name in ("snapcontext", "snapcontext.exe")]
    if not found or not os.path.isfile(found[0]):
        sys.exit("error: the snapcontext binary is missing\nhint: install the package again")
    arguments = [name, *sys.argv[1:]]
    if os.name != "nt":
        os.execv(found[0], arguments)
    # Windows cannot replace a process. Ctrl-C reaches the child too, which decides what it means.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(arguments, executable=found[0]))


def snipara() -> NoReturn:
    run("snipara")


def snipara_mcp() -> NoReturn:
    run("snipara-mcp")
