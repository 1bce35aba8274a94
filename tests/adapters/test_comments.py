"""What an approver writes reaches the agent through every adapter."""

import json

import pytest

from adapters.gateway import answering, call
from support.callers import TWO_PEOPLE
from support.machine import Result

COMMENT = "Only this once"
NOTE = f'Twokey: admin approved this call, and wrote: "{COMMENT}"'


def test_exec_prints_each_comment_that_counts_before_the_command_runs(machine, agent, admin, operator):
    admin.grant(agent.id, "exec", **TWO_PEOPLE, after_dual_control="agent")
    leaver = admin.person()
    job = machine.start("exec", "sh", "-c", "echo ran >&2")
    request = leaver.approve(job.asks(agent), comment="Void")
    admin.api("users/disable", user_id=request["votes"][0]["user_id"])
    admin.approve(request, comment=COMMENT)
    operator.approve(request, comment="Agreed")
    assert (job.result().code, job.out, "Void" in job.err) == (0, "", False)
    assert job.err.splitlines()[-3:] == [
        f'twokey: admin approved this call, and wrote: "{COMMENT}"',
        f'twokey: {operator.username} approved this call, and wrote: "Agreed"',
        "ran",
    ]


def test_the_gateway_puts_it_before_a_result_or_an_error(start_gateway, mcp_agent, admin):
    gateway, sent = start_gateway("--hold"), {"type": "text", "text": "sent"}

    def approved(id, orders, comment):
        gateway.send(call(id, meta=orders))
        admin.approve(mcp_agent.request(), comment=comment)
        return gateway.answer(id)

    assert approved(1, answering(content=[sent]), COMMENT)["result"]["content"] == [sent | {"text": NOTE}, sent]
    assert approved(2, {"answer": {"error": {"code": 1, "message": "No"}}}, COMMENT)["error"]["message"] == f"{NOTE} No"
    assert approved(3, answering(content=[sent]), None)["result"]["content"] == [sent]


@pytest.mark.parametrize(("host", "decision"), [("claude-code", "allow"), ("codex", None)])
def test_a_hook_adds_it_to_the_context_before_the_tool(machine, coder, admin, host, decision):
    job = machine.shell(host, "make")
    admin.approve(job.asks(coder), comment=COMMENT)
    assert (job.result().code, job.err) == (0, "")
    output = json.loads(job.out)["hookSpecificOutput"]
    assert (output["hookEventName"], output["additionalContext"]) == ("PreToolUse", NOTE)
    assert output.get("permissionDecision") == decision
    after = machine.hook(host, "PostToolUse", tool_name="Bash", tool_input={"command": "make"}, tool_response="")
    assert (after.result(), coder.states()) == (Result(0, "", ""), ["executed"])


def test_gemini_gets_it_after_the_tool(machine, coder, admin):
    job = machine.shell("gemini", "make")
    admin.approve(job.asks(coder), comment=COMMENT)
    assert json.loads(job.result().out) == {"decision": "allow"}
    fields = {"tool_name": "run_shell_command", "tool_input": {"command": "make"}, "tool_response": {"llmContent": ""}}
    after = machine.hook("gemini", "AfterTool", **fields).result()
    assert json.loads(after.out) == {"hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": NOTE}}
