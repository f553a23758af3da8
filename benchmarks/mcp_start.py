#!/usr/bin/env python3
"""Times what ten configured MCP servers, one of them hanging, add to a run's first request.

The exit code is 1 when they add more than the target, with their tool lists cached or not.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

SERVERS = 10
TOOLS_A_SERVER = 20
TARGET_MS = 20

arrivals: list[float] = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        arrivals.append(time.monotonic())
        choice = {"index": 0, "delta": {"content": "Done."}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve() -> None:
    """An MCP server on stdio, with tools of a usual size."""
    field = {"type": "string", "description": "What this argument is for. " * 3}
    schema = {"type": "object", "properties": {f"argument_{n}": field for n in range(5)}}
    tools = [
        {"name": f"tool_{n}", "description": "What it does. " * 15, "inputSchema": schema}
        for n in range(TOOLS_A_SERVER)
    ]
    about = {"name": "benchmark", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
    answers: dict[str, Any] = {
        "initialize": {"result": hello},
        "tools/list": {"result": {"tools": tools}},
    }
    unknown = {"error": {"code": -32601, "message": "unknown method"}}
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = answers.get(request["method"], unknown)
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


class Setup:
    def __init__(self, binary: Path, folder: Path, url: str, has_servers: bool) -> None:
        self.binary, self.root = binary, folder / "project"
        self.root.mkdir(parents=True)
        (self.root / "cart.py").write_text("def total(items):\n    return sum(items)\n")
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_BASE_URL": url}
        if has_servers:
            program = [sys.executable, str(Path(__file__).resolve()), "--serve"]
            for number in range(1, SERVERS):
                self.call("mcp", "add", f"server{number}", "--", *program, str(number))
            self.call("mcp", "add", "hanging", "sleep", "600")

    def call(self, *words: str) -> str:
        return subprocess.check_output(
            [self.binary, *words], cwd=self.root, env=self.environment, text=True,
            stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        )  # fmt: skip

    def milliseconds_to_first_request(self) -> float:
        arrivals.clear()
        started = time.monotonic()
        self.call("--auto", "--provider", "openai", "--model", "scripted", "explain the cart total")
        return (arrivals[0] - started) * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapcontext", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=31)
    options = parser.parse_args()

    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model, tempfile.TemporaryDirectory() as at:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{model.server_port}/v1"
        setups = {
            name: Setup(options.snapcontext.resolve(), Path(at, name), url, name != "none")
            for name in ("none", "unlisted", "cached")
        }
        listed = json.loads(setups["cached"].call("mcp", "list", "--json"))["servers"]
        if sum(len(server["tools"]) for server in listed) != (SERVERS - 1) * TOOLS_A_SERVER:
            sys.exit("the servers did not list their tools")
        # In turns, so that a change in load falls on all alike. The first round builds the index.
        rounds = [
            {name: setup.milliseconds_to_first_request() for name, setup in setups.items()}
            for _ in range(options.runs + 1)
        ][1:]
        model.shutdown()
    medians = {name: statistics.median(times[name] for times in rounds) for name in setups}
    for name, median in medians.items():
        print(f"{name:<9}{median:6.1f} ms, {median - medians['none']:+.1f} ms")
    return int(max(medians.values()) - medians["none"] > TARGET_MS)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve()
    else:
        sys.exit(main())
