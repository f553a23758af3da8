"""Calls every tool of the brain with the official MCP client, in the project of tests/it/brain.

Usage: every_tool.py MODE BINARY, or every_tool.py MODE URL TOKEN
"""

import asyncio
import json
import os
import sys

import httpx2
import jsonschema
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


class Brain:
    """Makes each tool a method, and keeps track of those not yet called."""

    def __init__(self, client, tools):
        self.client = client
        self.tools = {tool.name.removeprefix("snipara_"): tool for tool in tools}
        self.uncalled = set(self.tools)

    def __getattr__(self, stem):
        async def call(*, refused=None, **arguments):
            tool = self.tools[stem]
            jsonschema.validate(arguments, tool.input_schema)
            result = await self.client.call_tool(tool.name, arguments)
            text = result.content[0].text
            if refused:
                assert result.is_error and refused in text, (stem, text)
                return None
            assert not result.is_error, (stem, text)
            self.uncalled.discard(stem)
            return json.loads(text)

        return call

    async def approve_all(self):
        items = (await self.inbox_review_queue())["items"]
        named = [{key: item[key] for key in ("kind", "item_id", "project_id")} for item in items]
        plan = await self.inbox_review_plan(recommendations=[{**it, "action": "approve", "rationale": "true"} for it in named])
        applied = await self.inbox_review_apply(review_plan_id=plan["review_plan_id"], actions=plan["actions"], reason="read")
        same(column(applied["outcomes"], "outcome"), ["approved"] * len(items))


def same(actual, expected):
    assert actual == expected, f"{actual!r} is not {expected!r}"


def column(items, key):
    return [item[key] for item in items]


async def proof(b):
    same((await b.prove())["level"], "none")
    await b.prove(base="nowhere", refused="names no commit")


async def reading(b):
    section = (await b.context_query(query="refund", return_references=True))["section_refs"][0]
    assert "five days" in (await b.get_chunk(chunk_id=section["chunk_id"]))["content"]
    same((await b.ask(query="welcome banner"))["sections"][0]["title"], "banner")
    same((await b.search(pattern="RETURN 2[0-9]"))["matches"], [{"file": "shop/tax.py", "line_number": 6, "content": "    return 21"}])
    same((await b.read(file_path="shop/tax.py", start_line=5, end_line=5))["content"], "def tax_rate():")
    same((await b.read(end_line=1))["files"], [".gitignore"])
    stats = await b.stats(include_files=True, max_files=2, include_index_health=True)
    same((stats["files_loaded"], len(stats["files"])), (13, 2))
    same((await b.index_health())["left_out"], {"generated": 1})
    same((await b.reindex(mode="full"))["files"], 13)
    same(column((await b.sections(filter="refunds"))["sections"], "title"), ["Shop", "Refunds"])
    same(len((await b.help(list_all=True))["tools"]), len(b.tools))
    same((await b.help(tool="snipara_forget"))["role"], "writer")
    same((await b.settings())["profile"], "full")


async def documents(b):
    same((await b.upload_document(path="wiki/a.md", content="x" * 150))["documents"][0]["action"], "created")
    page = await b.load_document(path="wiki/a.md", max_chars=100)
    same((await b.load_document(path="wiki/a.md", cursor=page["next_cursor"]))["content"], "x" * 50)
    other = [{"path": "wiki/b.md", "content": "The pager rotates."}]
    await b.sync_documents(documents=other, delete_missing=True, refused="confirm_delete_missing")
    synced = await b.sync_documents(documents=other, delete_missing=True, confirm_delete_missing=True)
    same(column(synced["documents"], "action"), ["created", "deleted"])
    await b.upload_shared_document(title="Logs", content="Log in English.")
    same(column((await b.shared_context())["documents"], "title"), ["AGENTS.md", "Naming"])
    await b.approve_all()
    same(column((await b.shared_context())["documents"], "title"), ["AGENTS.md", "Logs", "Naming"])
    same((await b.list_templates(category="review"))["templates"][0]["variables"], ["file", "goal"])
    same((await b.get_template(slug="review", variables={"file": "{{goal}}", "goal": 1}))["content"], "Review {{goal}} for 1.")


async def graph(b):
    callers = await b.code_callers(qualified_name="round_tax", depth=2)
    assert "shop/api/views.py::checkout" in column(callers["edges"], "from")
    same((await b.code_imports(file_path="shop/api/views.py"))["external"], ["flask"])
    near = await b.code_neighbors(symbol_key="shop/tax.py::round_tax", depth=1, edge_kinds=["CALLS"])
    same(column(near["edges"], "kind"), ["CALLS"])
    same((await b.code_shortest_path(**{"from": "checkout"}, to="round_tax", max_hops=12))["hops"], 2)
    same((await b.code_shortest_path(**{"from": "banner"}, to="round_tax"))["found"], False)
    card = await b.code_symbol_card(qualified_name="checkout")
    same([card[key] for key in ("role", "framework", "routes", "related_docs")], ["controller", "flask", ["@app.get('/checkout')"], ["docs/refunds.md"]])
    own = {"architecture_role_terms": {"till": ["views"]}}
    same((await b.code_symbol_card(qualified_name="checkout", semantic_rules=own))["role"], "till")
    impact = await b.code_impact(changed_files=["shop/tax.py", "AGENTS.md"])
    same((impact["risk"], impact["unmapped_files"]), ("high", ["AGENTS.md"]))
    same(column(impact["tests"], "key"), ["tests/test_billing.py::test_total"])
    same((await b.code_impact(diff_summary="Changed shop/tax.py.", semantic_rules={"replace_defaults": True}))["risk"], "low")


async def memory(b):
    first = await b.remember_if_novel(text="Deploys go through the canary", type="decision")
    same((await b.remember_if_novel(text="deploys go through the canary."))["reason"], "duplicate")
    second = await b.remember(text="Deploys go to all hosts at once")
    bulk = await b.remember_bulk(memories=[{"text": "Fix the footer", "type": "todo"}, {"text": "A slip"}])
    same((await b.forget(memory_id=bulk["memories"][1]["memory_id"]))["deleted_count"], 1)
    summary = "Did the work. We learned that banner() is cached."
    same((await b.end_of_task_commit(summary=summary, dry_run=True))["stored_count"], 0)
    same(column((await b.end_of_task_commit(summary=summary))["candidates"], "about"), [["shop/banner.py::banner"]])
    same((await b.owner_profile_update(profile={"preferred_language": "Spanish"}))["status"], "pending")
    same((await b.owner_profile_get())["profile"], None)
    await b.approve_all()
    same((await b.owner_profile_get())["profile"], {"preferred_language": "Spanish"})
    same(column((await b.recall(query="canary"))["memories"], "access_count"), [1])
    same(column((await b.session_memories())["daily"], "type"), ["todo", "learning"])
    resumed = await b.resume_context(branch="main")
    same((column(resumed["handoffs"], "summary"), len(resumed["decisions"])), ([summary], 1))
    replaced = await b.memory_supersede(old_memory_id=first["memory_id"], new_memory_id=second["memory_id"])
    same(replaced["old"]["status"], "superseded")
    same((await b.memory_invalidate(memory_id=second["memory_id"], reason="wrong"))["status"], "retired")
    same((await b.memories(search="deploys"))["memories"], [])
    os.remove("shop/banner.py")
    for dry_run, left in (True, 1), (False, 0):
        same(len((await b.memory_compact(dry_run=dry_run))["retired"]), 1)
        same(len((await b.memories(type="learning"))["memories"]), left)


async def decisions(b):
    async def approve():
        [item] = (await b.decision_review_queue())["items"]
        plan = await b.decision_review_plan(recommendations=[{"decision_id": item["item_id"], "action": "approve", "rationale": "ok"}])
        await b.decision_review_apply(review_plan_id=plan["review_plan_id"], actions=plan["actions"], reason="read")

    record = {"title": "Storage", "owner": "shop", "context": "Orders grow", "rationale": "simple", "tags": ["db"]}
    old = (await b.decision_create(decision="Use SQLite", **record))["decision_id"]
    await approve()
    new = (await b.decision_supersede(old_decision_id=old, decision="Move to PostgreSQL", **record))["decision_id"]
    same(column((await b.decision_query(tags=["db"]))["decisions"], "decision_id"), [old])
    await approve()
    same(column((await b.decision_query(query="storage"))["decisions"], "decision_id"), [new])


async def work(b):
    await b.work_state_update(work_id="launch", changes={"next_step": "Order books"})
    assert "Order books" in json.dumps(await b.work_state(work_id="launch"))
    await b.work_state_update(work_id="launch", changes={"cierre_estado": "done"}, refused="autoridad")


async def claims(b):
    await b.collaboration_start(actorId="one", files=["shop/tax.py"])
    folder = [{"kind": "FILE", "id": "shop/"}]
    lease = (await b.collaboration_claim(actorId="one", resources=folder, mode="HARD_BLOCK"))["leaseId"]
    same((await b.collaboration_guard(actorId="two", files=["./shop/tax.py"]))["decision"], "BLOCKED")
    same((await b.collaboration_guard(actorId="two", files=["shopping.py"]))["decision"], "ALLOW")
    same((await b.collaboration_claim(actorId="two", resources=folder))["granted"], False)
    await b.collaboration_release(actorId="two", leaseId=lease, refused="one's")
    await b.collaboration_release(actorId="one", leaseId=lease)
    status = await b.collaboration_status()
    same((column(status["sessions"], "actorId"), status["leases"]), (["one"], []))


async def swarm(b):
    at = {"swarm_id": (await b.swarm_create(name="launch", max_agents=1))["swarm_id"]}
    me = {**at, "agent_id": "one"}
    await b.swarm_join(**me)
    await b.swarm_join(**at, agent_id="two", refused="full")
    same(list((await b.swarm_members(**at))["members"]), ["one"])
    claim = (await b.claim(**me, resource_type="file", resource_id="shop/tax.py"))["claim_id"]
    same((await b.release(**me, resource_type="file", resource_id="shop/tax.py"))["released"], claim)
    await b.state_set(**me, key="stage", value=[1], expected_version=0)
    await b.state_set(**me, key="stage", value=2, expected_version=0, refused="version 1")
    same((await b.state_get(**at, key="stage"))["value"], [1])
    same((await b.state_get(**me, key="stage"))["value"], [1])
    same((await b.state_poll(**at, keys=["stage"], last_versions={"stage": 1}))["updated"], [])
    await b.broadcast(**me, event_type="ready", payload={"n": 1})
    same(column((await b.swarm_events(**at, event_type="ready"))["events"], "payload"), [{"n": 1}])
    await tasks(b, at)
    await b.claim(**me, resource_type="other", resource_id="till")
    await b.swarm_leave(**me)
    same((await b.collaboration_status())["leases"], [])
    await b.swarm_delete(**at)
    await b.swarm_members(**at, refused="no swarm")


async def tasks(b, at):
    new = {**at, "title": "Till", "description": "Build it", "owner": "one"}
    top = {**at, "task_id": (await b.htask_create(**new, level="N1_FEATURE"))["task_id"]}
    made = await b.htask_create(**new, parent_id=top["task_id"], evidence_required=[{"type": "test"}])
    leaf = {**at, "task_id": made["task_id"]}
    same((await b.htask_update(**leaf, updates={"priority": "P0"}))["priority"], "P0")
    await b.htask_block(**top, blocker_type="ACCESS", blocker_reason="No key")
    same((await b.htask_recommend_batch(**at))["tasks"], [])
    await b.htask_unblock(**top)
    same(column((await b.htask_recommend_batch(**at, claim_for_agent="one"))["tasks"], "status"), ["IN_PROGRESS"])
    same((await b.htask_verify_closure(**top))["can_close"], False)
    await b.htask_complete(**leaf, refused="evidence")
    await b.htask_complete(**leaf, evidence=[{"type": "test"}])
    same((await b.htask_close(**top))["status"], "COMPLETED")
    same(column((await b.htask_get(**top))["children"], "status"), ["COMPLETED"])
    await b.htask_delete(**top, refused="cascade")
    same(len((await b.htask_delete(**top, cascade=True))["deleted"]), 2)
    same((await b.htask_tree(**at))["tasks"], [])


async def main(mode, place, token=None):
    if token:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120)
        server = streamable_http_client(place, http_client=http)
    else:
        server = StdioServerParameters(command=place, args=["mcp", "serve", "--profile", "full", "--role", "reviewer"])
    async with Client(server, mode=mode) as client:
        brain = Brain(client, (await client.list_tools()).tools)
        for part in proof, reading, documents, graph, memory, decisions, work, claims, swarm:
            await part(brain)
        same(brain.uncalled, set())
        print(f"every tool answered in {client.protocol_version}")


asyncio.run(main(*sys.argv[1:]))
