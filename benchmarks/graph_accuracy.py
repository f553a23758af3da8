#!/usr/bin/env python3
"""Compares the graph's references with a language server's, on a sample of a project's functions.

Usage: graph_accuracy.py SNAPCONTEXT PROJECT [SAMPLES]
The project's language server must be on PATH. Nothing in the project is changed.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any


def ask(*arguments: str) -> Any:
    command = [sys.argv[1], "graph", "--json", "--limit", "1000000", "--directory", sys.argv[2]]
    return json.loads(subprocess.check_output([*command, *arguments]))


def places(answer: Any, evidence: str) -> set[tuple[str, int]]:
    """Imports are left out: the two disagree on which line of a long one holds the name."""
    imports = {edge["path"] for edge in answer["edges"] if edge["kind"] == "imports"}
    return {
        (edge["path"], edge["line"])
        for edge in answer["edges"]
        if edge["evidence"] == evidence and (edge["from"] not in imports or edge["kind"] == "calls")
    }


def main() -> None:
    nodes = ask("export", "--kinds", "contains")["nodes"]
    keys = sorted(
        node["key"]
        for node in nodes
        if node["kind"] in ("function", "method")
        and node["role"] == "source"
        and not node["name"].endswith("__")
    )
    count = min(len(keys), int(sys.argv[3]) if len(sys.argv) > 3 else 40)
    totals: Counter[str] = Counter()
    for key in random.Random(2).sample(keys, count):
        graph = ask("references", key)
        server = places(ask("references", key, "--lsp", "--trust-project"), "language_server")
        resolved, guessed = places(graph, "resolved"), places(graph, "name_match")
        for place in sorted((resolved - server) | (server - resolved - guessed)):
            print("missed" if place in server else "unconfirmed", key, place, file=sys.stderr)
        totals.update(
            {
                "listed by the server": len(server),
                "of those, resolved": len(server & resolved),
                "of those, name matches": len(server & guessed),
                "resolved, not listed by the server": len(resolved - server),
                "name matches, not listed by the server": len(guessed - server),
            }
        )
    print(json.dumps({"functions": count, **totals}, indent=2))


with tempfile.TemporaryDirectory() as home:
    # A server that timed out would count as one that lists nothing.
    Path(home, "config.json").write_text('{"lsp_timeout": 600}', encoding="utf-8")
    os.environ["SNAPCONTEXT_HOME"] = home
    main()
