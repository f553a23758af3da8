#!/usr/bin/env python3
"""Time the brain: its start against snipara-mcp, recall among many memories, and many HTTP clients."""

from __future__ import annotations

import argparse
import http.client
import itertools
import json
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PEER = "snipara-mcp==2.8.42"
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
WORDS = ["".join(parts) for parts in itertools.islice(itertools.product(SYLLABLES, repeat=3), 20_000)]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.input, flush=True)

    def request(self, method: str, params: Json) -> Json:
        self.send(id=1, method=method, params=params)
        result: Json = json.loads(self.output.readline())["result"]
        return result

    def greet(self) -> None:
        self.request("initialize", HELLO)
        self.send(method="notifications/initialized")


@contextmanager
def start(command: list[str], home: Path) -> Iterator[Server]:
    # The peer lists its tools without an account; the address only keeps it off the network.
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "SNIPARA_API_URL": "http://127.0.0.1:0"}
    with subprocess.Popen(command, cwd=home / "project", env=env, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def answer(result: Json) -> Json:
    text = result["content"][0]["text"]
    if result.get("isError"):
        raise RuntimeError(text)
    parsed: Json = json.loads(text)
    return parsed


def spread(seconds: list[float]) -> str:
    p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    return f"median {statistics.median(seconds) * 1000:.1f} ms, 95th percentile {p95 * 1000:.1f} ms"


def starts(commands: dict[str, list[str]], home: Path, runs: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in commands}
    sizes = {}
    for _ in range(runs + 1):
        for name, command in commands.items():
            begun = time.perf_counter()
            with start(command, home) as server:
                server.greet()
                listed = server.request("tools/list", {})
                times[name].append(time.perf_counter() - begun)
            sizes[name] = f"{len(listed['tools'])} tools in {len(json.dumps(listed, separators=(',', ':')))} bytes"
    for name, seconds in times.items():
        print(f"start of {name}: {spread(seconds[1:])}; {sizes[name]}")
    ours, theirs = (statistics.median(seconds[1:]) for seconds in times.values())
    print(f"start: 1/{theirs / ours:.0f} of the peer's time")


def seed(binary: str, home: Path, count: int) -> list[str]:
    """Writes the rows directly, and leaves it to the binary to index their words."""
    def run(*arguments: str) -> None:
        subprocess.run([binary, *arguments], cwd=home / "project", env={"HOME": str(home)}, check=True,
                       stdout=subprocess.DEVNULL)

    run("memory", "add", "first")
    chance = random.Random(8)
    texts = [" ".join(chance.choices(WORDS, cum_weights=ZIPF, k=20)) for _ in range(count)]
    with closing(sqlite3.connect(home / ".snapcontext/data/memory.db")) as store, store:
        store.executemany(
            "INSERT INTO memories (owner, kind, status, note, created, updated) VALUES (1, 'fact', 'active', ?, 0, 0)",
            [(json.dumps({"text": text, "source": "benchmark"}),) for text in texts])
        store.execute("UPDATE terms_version SET value = 0")
    run("memory", "search", "first")
    return texts


def recall(binary: str, home: Path, texts: list[str]) -> None:
    chance = random.Random(9)
    wanted = chance.sample(texts, 200)
    kinds = {"six words of one memory": [" ".join(chance.sample(text.split(), 6)) for text in wanted],
             "six of the 12 commonest words": [" ".join(chance.sample(WORDS[:12], 6)) for _ in wanted]}
    with start([binary, "mcp", "serve"], home) as server:
        server.greet()
        for kind, queries in kinds.items():
            seconds, hits = [], 0
            for query in queries:
                begun = time.perf_counter()
                found = answer(server.request("tools/call", {"name": "snipara_recall", "arguments": {"query": query}}))
                seconds.append(time.perf_counter() - begun)
                assert found["total_searched"] > len(texts)
                hits += any(set(query.split()) <= set(it["content"].split()) for it in found["memories"])
            print(f"recall among {len(texts):,}, {kind}: {spread(seconds)}; all six found in {hits} of {len(queries)}")


def crowd(binary: str, home: Path, clients: int) -> int:
    with start([binary, "mcp", "serve", "--http", "0"], home) as server:
        url = urllib.parse.urlparse(server.output.readline().split()[-1])
        token = next(home.glob(".snapcontext/data/*/brain/writer.token")).read_text().strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json",
                   "Accept": "application/json, text/event-stream"}

        def client(number: int) -> list[float | None]:
            calls = [("recall", {"query": " ".join(WORDS[number + 100:][:4])}), ("context_query", {"query": "refund"}),
                     ("search", {"pattern": "refund"})] * 3 + [("remember_if_novel", {"text": f"client {number} was here"})]
            seconds: list[float | None] = []
            with closing(http.client.HTTPConnection(url.netloc, timeout=120)) as connection:
                for tool, arguments in calls:
                    params = {"name": f"snipara_{tool}", "arguments": arguments}
                    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
                    begun = time.perf_counter()
                    try:
                        connection.request("POST", url.path, body, headers)
                        answer(json.load(connection.getresponse())["result"])
                        seconds.append(time.perf_counter() - begun)
                    except (OSError, ValueError, KeyError, RuntimeError, http.client.HTTPException) as error:
                        print(f"client {number}, {tool}: {error!r}", file=sys.stderr)
                        seconds.append(None)
            return seconds

        with ThreadPoolExecutor(clients) as pool:
            results = list(itertools.chain.from_iterable(pool.map(client, range(clients))))
    errors = results.count(None)
    print(f"{clients} HTTP clients: {len(results)} calls, {errors} errors; {spread([it for it in results if it])}")
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapcontext", type=Path, default=Path("target/release/snapcontext"))
    parser.add_argument("--peer", type=Path, default=Path.home() / ".cache/snapcontext-bench/snipara",
                        help=f"a virtual environment; {PEER} is installed there if it is absent")
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=11)
    options = parser.parse_args()
    binary, peer = str(options.snapcontext.resolve()), options.peer.resolve() / "bin/snipara-mcp"
    if not peer.exists():
        subprocess.run([sys.executable, "-m", "venv", options.peer], check=True)
        subprocess.run([peer.with_name("pip"), "install", "--quiet", PEER], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "project").mkdir()
        for number in range(200):
            (home / f"project/part_{number}.py").write_text(f"def {WORDS[number]}_refund(order):\n    return order.total\n")
        starts({"snapcontext": [binary, "mcp", "serve"], PEER: [str(peer)]}, home, options.runs)
        recall(binary, home, seed(binary, home, options.memories))
        sys.exit(1 if crowd(binary, home, 50) else 0)


if __name__ == "__main__":
    main()
