"""Reads `[provider, body]` pairs on stdin, and checks each body against that vendor's SDK.

Validation alone passes nearly anything: unknown keys are dropped and iterables are checked lazily.
So a body must also come out of validation equal to what went in.
"""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

from anthropic.types import message_create_params
from google.genai import types as gemini
from groq.types.chat import completion_create_params as groq_params
from ollama._types import ChatRequest, Message
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params
from pydantic import TypeAdapter

Json = dict[str, Any]


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(item) for item in value]
    return value


def same(sent: Any, accepted: Any) -> None:
    if sent != accepted:
        raise ValueError(f"sent     {json.dumps(sent)}\naccepted {json.dumps(accepted)}")


def typed_dict(kind: Any) -> Callable[[Json], None]:
    adapter = TypeAdapter(kind)
    return lambda body: same(body, plain(adapter.validate_python(body)))


def check_gemini(body: Json) -> None:
    """The SDK has no type for a whole request. Those of its parts refuse unknown keys."""
    for key, value in body.items():
        kind = {
            "contents": list[gemini.Content],
            "systemInstruction": gemini.Content,
            "tools": list[gemini.Tool],
            "generationConfig": gemini.GenerationConfig,
        }[key]
        TypeAdapter(kind).validate_json(json.dumps(value))


def check_ollama(body: Json) -> None:
    """The SDK lacks two switches that the server has, and keeps only part of a tool's schema."""
    known = {key: value for key, value in body.items() if key not in ("truncate", "shift")}
    accepted = ChatRequest.model_validate(known).model_dump(exclude_none=True, warnings=False)
    same({**known, "tools": None}, {**accepted, "tools": None})
    # The request's type lets any mapping through as a message.
    for message in body["messages"]:
        same(message, Message.model_validate(message).model_dump(exclude_none=True))


CHECKS: dict[str, Callable[[Json], None]] = {
    "Anthropic": typed_dict(message_create_params.MessageCreateParamsStreaming),
    "Responses": typed_dict(response_create_params.ResponseCreateParamsStreaming),
    "Chat": typed_dict(completion_create_params.CompletionCreateParamsStreaming),
    "Groq": typed_dict(groq_params.CompletionCreateParams),
    "Gemini": check_gemini,
    "Ollama": check_ollama,
}


def notices_a_stray_key(check: Callable[[Json], None], body: Json) -> bool:
    field = next(name for name in ("messages", "input", "contents") if name in body)
    try:
        check({**body, field: [{**body[field][0], "stray": 1}]})
    except ValueError:
        return True
    return False


def main() -> None:
    pairs = json.load(sys.stdin)
    for name, body in pairs:
        if name == "Groq":
            # Its type leaves this argument to the method that takes it.
            body.pop("stream")
        CHECKS[name](body)
        if not notices_a_stray_key(CHECKS[name], body):
            sys.exit(f"the check of {name} accepts a wrong request")
    print(f"{len(pairs)} requests fit the types of {len({name for name, _ in pairs})} APIs")


if __name__ == "__main__":
    main()
