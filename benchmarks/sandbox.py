"""What the sandbox adds to a command. docs/benchmarks.md has the results.

Usage: python3 benchmarks/sandbox.py [BINARY] [--rounds N]. Needs Linux and Docker.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

COMMANDS = 40
Sample = Callable[[], list[float]]


class Model(BaseHTTPRequestHandler):
    """Asks for COMMANDS commands in one reply, then ends the task."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        delta: dict[str, Any] = {"content": "Done."}
        if request["messages"][-1]["role"] != "tool":
            delta = {"tool_calls": [self.call(number) for number in range(COMMANDS)]}
        finish = "stop" if "content" in delta else "tool_calls"
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    @staticmethod
    def call(number: int) -> dict[str, Any]:
        # The assignment keeps the line from being run directly.
        arguments = json.dumps({"command": f"n={number} true"})
        function = {"name": "run_command", "arguments": arguments}
        return {"index": number, "id": f"c{number}", "type": "function", "function": function}

    def log_message(self, format: str, *args: Any) -> None:
        pass


def timed(*command: str) -> Sample:
    def sample() -> list[float]:
        began = time.perf_counter()
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
        return [time.perf_counter() - began]

    return sample


def in_a_run(binary: str, *flags: str) -> Sample:
    """The time from one tool result to the next, as the event stream shows them."""

    def sample() -> list[float]:
        times = []
        command = [binary, "run the commands", "--auto", "--json", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            for line in run.stdout or []:
                now, event = time.perf_counter(), json.loads(line)
                if event["type"] == "tool_result":
                    assert event["ok"], event
                    times.append(now)
        assert len(times) == COMMANDS, f"{len(times)} commands ran"
        return [(times[-1] - times[0]) / (COMMANDS - 1)]

    return sample


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def measure(binary: str, rounds: int, project: str) -> None:
    by_hand = (binary, "sandbox", "run", "--sandbox-backend")
    output(*by_hand, "docker", "--sandbox-session", "--", "true")
    container = output("docker", "ps", "--quiet", "--filter", f"volume={project}")
    cases = {
        "`sh -c true`": timed("sh", "-c", "true"),
        "`docker exec CONTAINER sh -c true`": timed("docker", "exec", container, "sh", "-c", "true"),
        "A command of a run, no sandbox": in_a_run(binary, "--disposable-environment"),
        "A command of a run, OS sandbox": in_a_run(binary, "--sandbox-backend", "native"),
        "A command of a run, Docker": in_a_run(binary, "--sandbox-backend", "docker"),
        "`sandbox run`, OS sandbox": timed(*by_hand, "native", "--", "true"),
        "`sandbox run`, Docker session": timed(*by_hand, "docker", "--sandbox-session", "--", "true"),
        "`sandbox run`, new container": timed(*by_hand, "docker", "--", "true"),
    }
    samples: dict[str, list[float]] = {name: [] for name in cases}
    # Interleaved, so that a busy moment weighs on every case alike.
    for _ in range(rounds):
        for name, sample in cases.items():
            samples[name] += sample()
    plain = statistics.median(samples["`sh -c true`"])
    print("| | median, ms | over `sh -c true`, ms | fastest, ms |\n|---|---|---|---|")
    for name, seconds in samples.items():
        median = statistics.median(seconds)
        figures = (median, median - plain, min(seconds))
        print(f"| {name} | " + " | ".join(f"{1000 * figure:.1f}" for figure in figures) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", default="target/release/snapcontext")
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    binary = str(Path(arguments.binary).resolve())
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        output("git", "init", "--quiet", str(project))
        (project / "main.py").write_text("print(1)\n")
        (project / ".env").write_text("KEY=decoy\n")
        os.chdir(project)
        os.environ.update(
            SNAPCONTEXT_HOME=str(Path(folder, "state")),
            SNAPCONTEXT_PROVIDER="openai",
            OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1",
            OPENAI_API_KEY="benchmark",
        )
        try:
            measure(binary, arguments.rounds, str(project))
        finally:
            output(binary, "sandbox", "clean")


if __name__ == "__main__":
    main()
