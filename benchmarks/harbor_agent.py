"""SnapContext as an agent of Harbor, the harness of Terminal-Bench. See docs/harbor.md."""

# Harbor is not installed where the linters run.
# mypy: disable-error-code="import-not-found,misc"

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import certifi
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trajectories import Trajectory

Json = dict[str, Any]

PROGRAM = "/installed-agent/snapcontext"
CERTIFICATES = "/installed-agent/certificates.pem"
EVENTS = "snapcontext.jsonl"
INSTRUCTION = "instruction.md"
# Harbor names providers as LiteLLM does.
PROVIDERS = {"google": "gemini", "vertex_ai": "vertex"}
# Only the chosen provider's variables enter the container. `--ae NAME=VALUE` adds others.
VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS",
    "openai": "OPENAI_API_KEY OPENAI_BASE_URL OPENAI_ORG_ID OPENAI_PROJECT_ID OPENAI_CUSTOM_HEADERS",
    "gemini": "GOOGLE_API_KEY GEMINI_API_KEY GOOGLE_GEMINI_BASE_URL",
    "deepseek": "DEEPSEEK_API_KEY DEEPSEEK_BASE_URL",
    "groq": "GROQ_API_KEY GROQ_BASE_URL GROQ_CUSTOM_HEADERS",
    "openrouter": "OPENROUTER_API_KEY OPENROUTER_BASE_URL",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK AWS_REGION ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION GOOGLE_VERTEX_BASE_URL",
    "azure": "AZURE_OPENAI_API_KEY AZURE_OPENAI_ENDPOINT OPENAI_API_VERSION",
}


class SnapContext(BaseInstalledAgent):
    """`binary` is a Linux build of snapcontext, and `flags` are more flags for each run."""

    capabilities = AgentCapabilities(atif=True)

    def __init__(self, *args: Any, binary: str | None = None, flags: str = "", **kwargs: Any):
        super().__init__(*args, **kwargs)
        found = binary or shutil.which("snapcontext")
        if not found or not Path(found).is_file():
            raise ValueError("snapcontext was not found; name it with --ak binary=PATH")
        provider, _, model = (self.model_name or "").partition("/")
        if not model:
            raise ValueError("name the model as --model PROVIDER/MODEL")
        self._binary = Path(found).resolve()
        self._provider = PROVIDERS.get(provider, provider)
        self._run_flags = ["--provider", self._provider, "--model", model, *shlex.split(flags)]

    @staticmethod
    def name() -> str:
        return "snapcontext"

    def get_version_command(self) -> str:
        return f"{PROGRAM} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        await environment.upload_file(self._binary, PROGRAM)
        # Many task images have no certificates, and installing some would change the task.
        await environment.upload_file(Path(certifi.where()), CERTIFICATES)
        check = f"chmod 755 {PROGRAM} && chmod 644 {CERTIFICATES} && {PROGRAM} --version"
        await self.exec_as_root(environment, check)

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        task = self.logs_dir / INSTRUCTION
        task.write_text(self.render_instruction(instruction), encoding="utf-8")
        await environment.upload_file(task, f"/installed-agent/{INSTRUCTION}")
        names = VARIABLES.get(self._provider, "").split()
        variables = {name: os.environ[name] for name in names if name in os.environ}
        logs = self.environment_logs_dir
        variables |= {"SNAPCONTEXT_HOME": "/tmp/snapcontext", "SNAPCONTEXT_CA_FILE": CERTIFICATES}
        # The container is the sandbox.
        flags = ["--auto", "--json", "--disposable-environment", *self._run_flags]
        # Whether the task is done is for Harbor's verifier to say. Only a run that could not work
        # is an error, whose last line lets Harbor tell a rate limit from a wrong key.
        command = (
            f"{PROGRAM} run {shlex.join(flags)} - < /installed-agent/{INSTRUCTION} "
            f"> {logs}/{EVENTS} 2> {logs}/snapcontext.log; code=$?; "
            f"case $code in 0|1|4) ;; *) tail -n 1 {logs}/{EVENTS}; exit $code;; esac"
        )
        await self.exec_as_agent(environment, command, env=variables | self.extra_env)

    def populate_context_post_run(self, context: AgentContext) -> None:
        if not (self.logs_dir / EVENTS).exists():
            return
        events = list(read_events(self.logs_dir / EVENTS))
        instruction = (self.logs_dir / INSTRUCTION).read_text(encoding="utf-8")
        steps = [{"source": "user", "message": instruction}, *steps_of(events)]
        result = next((event for event in events if event["type"] == "result"), {})
        totals = metrics_of(result) if "usage" in result else summed(steps)
        trajectory = Trajectory.model_validate(
            {
                "session_id": result.get("conversation"),
                "agent": {
                    "name": self.name(),
                    "version": self.version() or "unknown",
                    "model_name": self.model_name,
                },
                "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
                "final_metrics": {f"total_{name}": value for name, value in totals.items()}
                | {"total_steps": len(steps)},
            }
        )
        written = json.dumps(trajectory.to_json_dict(), indent=2)
        (self.logs_dir / "trajectory.json").write_text(written, encoding="utf-8")
        context.n_input_tokens = totals["prompt_tokens"]
        context.n_cache_tokens = totals["cached_tokens"]
        context.n_output_tokens = totals["completion_tokens"]
        context.cost_usd = totals["cost_usd"]
        context.metadata = {"stop": result.get("stop")}


def read_events(path: Path) -> Iterator[Json]:
    """A run that was killed at Harbor's time limit may have written half a line."""
    for line in path.read_bytes().splitlines():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def metrics_of(event: Json) -> Json:
    usage = event["usage"]
    return {
        "prompt_tokens": usage["input"],
        "cached_tokens": usage["cached"],
        "completion_tokens": usage["output"],
        "cost_usd": event.get("cost"),
    }


def summed(steps: list[Json]) -> Json:
    """For a run without a result."""
    metrics = [step["metrics"] for step in steps if "metrics" in step]
    names = ["prompt_tokens", "cached_tokens", "completion_tokens", "cost_usd"]
    known = {name: [it[name] for it in metrics if it[name] is not None] for name in names}
    return {name: sum(values) if values else None for name, values in known.items()}


def steps_of(events: list[Json]) -> list[Json]:
    """A step is a reply, with its calls and their results. A role's steps carry its name."""
    steps: list[Json] = []
    streamed: dict[str, dict[str, str]] = {}
    latest: dict[str, Json] = {}
    for outer in events:
        role, event = (outer["name"], outer["event"]) if outer["type"] == "within" else ("", outer)
        pieces = streamed.setdefault(role, {"text": "", "reasoning": ""})
        match event["type"]:
            case "text" | "reasoning":
                pieces[event["type"]] += event["text"]
            case "retry":
                del streamed[role]
            case "reply":
                del streamed[role]
                latest[role] = {
                    "source": "agent",
                    "model_name": event["model"],
                    "message": pieces["text"],
                    "reasoning_content": pieces["reasoning"] or None,
                    "metrics": metrics_of(event),
                    "extra": {"role": role} if role else None,
                }
                steps.append(latest[role])
            case "tool_call" if role in latest:
                given = event["arguments"]
                arguments = given if isinstance(given, dict) else {"malformed": given}
                call = {"tool_call_id": event["id"], "function_name": event["name"]}
                latest[role].setdefault("tool_calls", []).append(call | {"arguments": arguments})
            case "tool_result" if role in latest:
                observation = latest[role].setdefault("observation", {"results": []})
                observation["results"].append(
                    {"source_call_id": event["id"], "content": event["output"]}
                )
            case "tests":
                said = f"{event['command']}: {event['status']}\n{event['output']}"
                steps.append({"source": "system", "message": said})
    return steps
