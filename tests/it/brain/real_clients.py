"""Claude Code and Codex start the brain from the entry that `mcp install` wrote, with a scripted model.

Usage: real_clients.py SNAPCONTEXT FOLDER, where FOLDER keeps the two programs.
"""

import dataclasses
import json
import subprocess
import sys
import tempfile
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "benchmarks"))
import overhead

FACT = "A refund reaches the card within five days."
CALLS = [
    ("mcp__snapcontext__snipara_context_query", {"query": "refund"}),
    ("mcp__snapcontext__snipara_end_of_task_commit", {"why": {"decision": "Refunds stay at five days"}}),
]
STEPS = {
    "claude": CALLS,
    "codex": [("exec", f"text(await tools.{name}({json.dumps(arguments)}))") for name, arguments in CALLS],
}
# A person would approve each write; here that is done beforehand.
APPROVAL = {
    "claude": ["--allowedTools", "mcp__snapcontext"],
    "codex": ['--config=mcp_servers.snapcontext.default_tools_approval_mode="approve"'],
}


def check(name, snapcontext, folder, url):
    agent = dataclasses.replace(overhead.AGENTS[name], script=lambda *_: [*STEPS[name], overhead.DONE])
    with tempfile.TemporaryDirectory() as home:
        project = Path(home, "project")
        project.mkdir()
        (project / "refunds.md").write_text(FACT)
        env = {"PATH": "/usr/bin:/bin", "HOME": home, **{key: it.replace("@URL@", url) for key, it in agent.env.items()}}

        def run(*command):
            return subprocess.check_output(command, cwd=project, env=env, stdin=subprocess.DEVNULL, text=True, timeout=300)

        run("git", "init", "--quiet")
        run(snapcontext, "mcp", "install", name)
        overhead.Mock.run = seen = overhead.Run(agent, project)
        run(next((folder / name).glob(agent.binary)), *(it.replace("@URL@", url) for it in agent.args), *APPROVAL[name])
        assert [FACT.encode() in body for body in seen.turns] == [False, True, True], seen.turns[-1][-3000:]
        [proposed] = json.loads(run(snapcontext, "memory", "review", "--json"))["memories"]
        assert proposed["text"] == "Refunds stay at five days" and name in proposed["source"], proposed
        print(f"{name} queried the brain, and proposed a decision as {proposed['source']}")


for client in STEPS:
    if not (venv := Path(sys.argv[2], client)).exists():
        overhead.sh(sys.executable, "-m", "venv", venv)
        overhead.sh(venv / "bin/pip", "install", "--quiet", "--no-deps", overhead.AGENTS[client].package)
overhead.isolate()
with ThreadingHTTPServer(("127.0.0.1", 0), overhead.Mock) as model:
    threading.Thread(target=model.serve_forever, daemon=True).start()
    for client in STEPS:
        check(client, Path(sys.argv[1]).resolve(), Path(sys.argv[2]), f"http://127.0.0.1:{model.server_port}")
