#!/usr/bin/env python3
"""Measure the chat on a pseudo-terminal: first frame, idle CPU, key-to-screen time and memory."""

from __future__ import annotations

import argparse
import fcntl
import itertools
import json
import os
import pty
import select
import statistics
import struct
import subprocess
import tempfile
import termios
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FILES = 200
STEPS_A_TURN = 4
# The user's, the final answer, and a call and a result for each step.
MESSAGES_A_TURN = 2 + 2 * STEPS_A_TURN
PROMPT = b"Describe"
ANSWER = "The **function** is fine:\n\n```python\ndef f(x):\n    return x + 1\n```\n\n- one\n- two\n\n"


def call(name: str, text: str = "", **arguments: object) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    one = {"index": 0, "id": f"c{time.monotonic_ns()}", "type": "function", "function": function}
    return {"content": text, "tool_calls": [one]}


def serve(reply: Callable[[Json], Json]) -> str:
    """Start a chat-completions server on a loopback port, and return its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            delta = reply(json.loads(body))
            finish = "tool_calls" if "tool_calls" in delta else "stop"
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 60}
            event = json.dumps({"choices": [choice], "usage": usage})
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {event}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def environment(home: Path, url: str, **settings: object) -> dict[str, str]:
    (home / ".snapcontext").mkdir(parents=True)
    settings |= {"provider": "openai", "model": "scripted", "candidates": 0}
    (home / ".snapcontext/config.json").write_text(json.dumps(settings))
    basics = {"PATH": os.environ["PATH"], "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    return basics | {"HOME": str(home), "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "loopback-key"}


class Reader:
    """A model that reads a few files in each turn, and then answers."""

    def __init__(self) -> None:
        self.requests = itertools.count()
        self.answers = 0

    def __call__(self, request: Json) -> Json:
        if not request.get("tools"):
            return {"content": "Files were read, and nothing was wrong."}
        number = next(self.requests)
        if number % (STEPS_A_TURN + 1) < STEPS_A_TURN:
            return call("read_file", path=f"module_{number % FILES}.py")
        self.answers += 1
        return {"content": f"{ANSWER}Answer {self.answers}."}


class Chat:
    def __init__(self, command: list[str], root: Path, variables: dict[str, str]) -> None:
        self.terminal, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
        started = time.perf_counter()
        self.process = subprocess.Popen(
            command,
            cwd=root,
            env=variables,
            stdin=child,
            stdout=child,
            stderr=child,
            start_new_session=True,
        )
        os.close(child)
        self.wait_for(PROMPT)
        self.first_frame = (time.perf_counter() - started) * 1000

    def read(self, seconds: float) -> bytes:
        is_ready = select.select([self.terminal], [], [], seconds)[0]
        return os.read(self.terminal, 1 << 16) if is_ready else b""

    def wait_for(self, text: bytes) -> None:
        seen = b""
        while text not in seen:
            more = self.read(60)
            if not more:
                raise TimeoutError(f"{text!r} never showed after {seen[-2000:]!r}")
            seen += more

    def settle(self, seconds: float) -> None:
        while self.read(seconds):
            pass

    def turns(self, model: Reader, count: int) -> None:
        while model.answers < count:
            before = model.answers
            os.write(self.terminal, b"look at some modules\r")
            while model.answers == before:
                self.read(0.002)
            self.settle(0.03)
        self.settle(0.5)

    def key_times(self) -> list[float]:
        times = []
        for key in "αβγδεζηθικ" * 10:
            started = time.perf_counter()
            os.write(self.terminal, key.encode())
            self.wait_for(key.encode())
            times.append((time.perf_counter() - started) * 1000)
            os.write(self.terminal, b"\x7f")
            self.settle(0.03)
        return sorted(times)

    def cpu_nanoseconds(self) -> int:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    def idle_milliseconds(self, seconds: float) -> float:
        # Spare threads end after ten seconds, and take their counts with them.
        self.settle(11)
        before = self.cpu_nanoseconds()
        self.settle(seconds)
        return (self.cpu_nanoseconds() - before) / 1e6

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        os.close(self.terminal)


def measure(binary: Path, view: str, folder: Path, sizes: list[int]) -> None:
    model = Reader()
    url = serve(model)

    def start(name: str) -> Chat:
        variables = environment(folder / f"{view}-{name}", url, context_window=32_000)
        return Chat([str(binary), view], folder / "project", variables)

    frames = []
    for attempt in range(15):
        chat = start(str(attempt))
        frames.append(chat.first_frame)
        chat.close()
    print(f"{view}: first frame {statistics.median(frames):.1f} ms (median; no index yet)")
    chat = start("long")
    try:
        for size in sizes:
            chat.turns(model, size // MESSAGES_A_TURN)
            times = chat.key_times()
            print(
                f"{view}: {size:>6} messages: key {times[49]:.1f} ms median, {times[94]:.1f} ms "
                f"at the 95th percentile; {chat.megabytes():.1f} MB resident",
                flush=True,
            )
        print(f"{view}: {chat.idle_milliseconds(5):.2f} ms of CPU in 5 idle seconds")
    finally:
        chat.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/snapcontext"))
    parser.add_argument("--messages", type=int, nargs="+", default=[10, 100, 1000, 10_000])
    parser.add_argument("--views", nargs="+", default=["chat", "tui"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "project").mkdir()
        for number in range(FILES):
            functions = (f"def f_{number}_{at}(x):\n    return x + {at}\n\n" for at in range(20))
            (folder / f"project/module_{number}.py").write_text("".join(functions))
        for view in arguments.views:
            measure(arguments.binary.resolve(), view, folder, arguments.messages)


if __name__ == "__main__":
    main()
