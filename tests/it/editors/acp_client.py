"""Gives `snapcontext acp` one task through the protocol's own library, and prints what it saw."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import acp
from acp import schema


class Editor:
    def __init__(self) -> None:
        self.said = ""
        self.asked: list[dict[str, str]] = []

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if isinstance(update, schema.AgentMessageChunk):
            self.said += update.content.text

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        diff = tool_call.content[0]
        self.asked.append({"on_disk": Path(diff.path).read_text(), "proposed": diff.new_text})
        once = next(option for option in options if option.kind == "allow_once")
        outcome = schema.AllowedOutcome(outcome="selected", option_id=once.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)


async def main(binary: str, task: str) -> None:
    editor = Editor()
    async with acp.spawn_agent_process(editor, binary, "acp", env=os.environ) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        session = await agent.new_session(cwd=os.getcwd(), mcp_servers=[])
        prompt = [schema.TextContentBlock(type="text", text=task)]
        ended = await agent.prompt(session_id=session.session_id, prompt=prompt)
    print(json.dumps({"stop_reason": ended.stop_reason, "said": editor.said, "asked": editor.asked}))


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 120))
