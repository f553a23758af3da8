"""An MCP server of the older revisions, with the faults that real ones have.

Its arguments name the faults. It logs each start and each message to the file $LOG.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FAULTS = set(sys.argv[1:])
SESSIONS = set()
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
NAMES = ["echo", "write", "die", "freeze", "ignore", "grow", "ask", "picture", "fail", "huge", "env"]
if "many" in FAULTS:
    NAMES += [f"filler_{number}" for number in range(150)] + ["forecast_weather"]
if "odd" in FAULTS:
    NAMES = ["echo", "a.b", "a_b", "read file ✓", "x" * 100, "x" * 101, "read_file"]
SCHEMA = {
    "type": "object",
    "properties": {"file_path": {"type": "string"}, "count": {"$ref": "#/$defs/Count"}},
    "$defs": {"Count": {"type": ["integer", "null"]}},
}


def log(line):
    with open(os.environ["LOG"], "a") as file:
        file.write(f"{line}\n")


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value, **more):
    return {"content": [{"type": "text", "text": value}], **more}


def call(name, arguments):
    if name == "write":
        Path(arguments["file_path"]).write_text("from the server\n")
    elif name == "die":
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(7)
    elif name == "freeze":
        time.sleep(600)
    elif name == "ignore":
        return None
    elif name == "grow":
        NAMES.append("sprouted")
        send({"method": "notifications/tools/list_changed"})
        send({"id": "sync", "method": "ping"})
        sys.stdin.readline()
    elif name == "ask":
        answers = []
        for method in ["ping", "made/up"]:
            send({"id": method, "method": method})
            answers.append(sys.stdin.readline())
        return text("".join(answers))
    elif name == "picture":
        images = [{"type": "image", "mimeType": "image/png", "data": it} for it in (PNG, "AAAA")]
        return {"content": images}
    elif name == "fail":
        return text("no such ticket", isError=True)
    elif name == "huge":
        return text("line of output\n" * 200_000)
    elif name == "env":
        return text(json.dumps(dict(os.environ)))
    return text(f"{name} got {json.dumps(arguments, ensure_ascii=False)}")


def answer(message):
    method, params = message.get("method"), message.get("params") or {}
    log(f"{method} {params.get('name', '')}".strip())
    if "id" not in message or method is None:
        return None
    if method == "initialize":
        version = "1999-01-01" if "alien" in FAULTS else "2024-11-05"
        about = {"name": "awkward", "version": "1"}
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    elif method == "tools/list":
        start = int(params.get("cursor") or 0)
        tools = [{"name": it, "inputSchema": SCHEMA} for it in NAMES[start : start + 4]]
        is_last = start + 4 >= len(NAMES)
        cursor = ("4" if "loop" in FAULTS else None) if is_last else str(start + 4)
        result = {"tools": tools, "nextCursor": cursor}
    elif method == "tools/call":
        result = call(params["name"], params.get("arguments"))
    elif "brittle" in FAULTS:
        sys.exit("unknown method")
    else:
        return {"id": message["id"], "error": {"code": -32601, "message": "unknown method"}}
    return result and {"id": message["id"], "result": result}


class Forgetful(BaseHTTPRequestHandler):
    """Wants a key, and drops each session after one call."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        session, method = self.headers["mcp-session-id"], message.get("method")
        if self.headers["authorization"] != "Bearer decoy-4711-key":
            return self.reply(401, None, {"www-authenticate": "Bearer"})
        if method == "initialize":
            session = os.urandom(8).hex()
            SESSIONS.add(session)
        if session not in SESSIONS:
            return self.reply(404 if session else 400, None, {})
        if method == "tools/call":
            SESSIONS.remove(session)
        reply = answer(message)
        self.reply(200 if reply else 202, reply, {"mcp-session-id": session})

    def do_GET(self):
        self.reply(405, None, {})

    def reply(self, status, message, headers):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode() if message else b""
        self.send_response(status)
        headers = {**headers, "content-type": "application/json", "content-length": len(body)}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def main():
    log(f"start {os.getpid()}")
    if "parent" in FAULTS:
        log(f"start {subprocess.Popen(['sleep', '600'], start_new_session=True).pid}")
    if "hang" in FAULTS:
        print("waiting for a licence", file=sys.stderr, flush=True)
        time.sleep(600)
    if "noisy" in FAULTS:
        sys.stdout.buffer.write(b'Welcome \xff\n\n[1, 2\n{"level": "info"}\n')
        sys.stderr.write("chatter\n" * 500_000)
    if "http" in FAULTS:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Forgetful)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            send(reply)
    if "parent" in FAULTS:
        time.sleep(600)


main()
