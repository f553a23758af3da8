#!/usr/bin/env python3
"""Times a plan of independent steps, one at a time and side by side, against a slow model.

Usage: benchmarks/plans.py PATH_TO_SNAPCONTEXT [--backend docker|native]

Each step takes two replies (an edit, then the answer), a check in the sandbox and a commit.
The exit code is 1 when the parallel run takes more than the target share of the serial one.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

STEPS = 4
SECONDS_A_REPLY = 2.0
TARGET = 0.35


class SlowModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        time.sleep(SECONDS_A_REPLY)
        delta: dict[str, Any] = {"content": "Done."}
        if request["messages"][-1]["role"] == "user":
            path = re.findall(r"part\d+\.py", json.dumps(request["messages"][-1]))[-1]
            arguments = json.dumps({"path": path, "content": "READY = True\n"})
            function = {"name": "write_file", "arguments": arguments}
            delta = {"tool_calls": [{"index": 0, "id": "call", "function": function}]}
        ending = "stop" if "content" in delta else "tool_calls"
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def run_plan(binary: Path, url: str, parallel: int, backend: str, files: int) -> float:
    """Seconds from the start of the process to its end, in a new project with no index."""
    with tempfile.TemporaryDirectory() as folder:
        root, home = Path(folder, "project"), Path(folder, "home")
        (root / "lib").mkdir(parents=True)
        home.mkdir()
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "OPENAI_BASE_URL": url}

        def call(*words: str) -> str:
            done = subprocess.run(
                words, cwd=root, env=environment, capture_output=True, text=True, check=False
            )
            if done.returncode != 0:
                sys.exit(f"{words[0]} failed:\n{done.stdout}{done.stderr}")
            return done.stdout

        for number in range(files):
            code = f"def function_{number}(value):\n    return value + {number}\n"
            (root / "lib" / f"module_{number}.py").write_text(code)
        call("git", "init", "-q")
        call("git", "add", ".")
        call("git", "-c", "user.name=b", "-c", "user.email=b@example.invalid", "commit", "-m", "Go")
        names = [f"part{number}.py" for number in range(STEPS)]
        steps = [{"task": f"Write {name}", "check": f"grep READY {name}"} for name in names]
        (home / "plan.json").write_text(json.dumps({"steps": steps}))

        started = time.monotonic()
        call(
            *(str(binary), "plan", "--from", str(home / "plan.json"), "--auto"),
            *("--parallel", str(parallel), "--sandbox-backend", backend),
            *("--provider", "openai", "--model", "slow", "--test-command", "cat part?.py"),
        )
        seconds = time.monotonic() - started
        if int(call("git", "rev-list", "--count", "HEAD")) != STEPS + 1:
            sys.exit("the plan did not make one commit for each step")
        return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--backend", choices=["auto", "docker", "native"], default="auto")
    parser.add_argument("--files", type=int, default=200, help="source files in the project")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    with ThreadingHTTPServer(("127.0.0.1", 0), SlowModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        serial, parallel = (
            statistics.median(
                run_plan(options.binary.resolve(), url, width, options.backend, options.files)
                for _ in range(options.runs)
            )
            for width in (1, STEPS)
        )
        server.shutdown()
    ratio = parallel / serial
    print(f"serial {serial:.2f} s, parallel {parallel:.2f} s, ratio {ratio:.3f} (target {TARGET})")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
