"""What is sent, and to which channels."""

import subprocess
import uuid

from support.callers import ASK, TWO_PEOPLE
from support.clock import clock_off_by
from support.receivers import Mailbox, Webhook
from support.server import binary, environment, eventually

OF_REQUESTS = ["needs_approval", "needs_second_approval", "expiring", "decided", "session_blocked"]


def test_each_step_of_a_request_and_a_blocked_session_are_told(desk):
    everything, usual = desk.connect(Webhook(), topics=OF_REQUESTS), desk.connect(Webhook())
    second = desk.admin.person()
    desk.ask("lookup")
    request = desk.ask("wire", summary="Pay the invoice", session="chat")
    desk.admin.approve(request)
    second.approve(request)
    # Or all six would make a digest, which tells only how each request ended.
    everything.notices(3)
    usual.notices(2)
    desk.admin.deny(desk.ask())
    desk.agent.api("sessions/signal", session="chat", turn="1", kind="prompt_injection", severity="high")

    notices = everything.notices(6)
    assert [(notice["type"], notice.get("state"), notice["title"].split(":")[0]) for notice in notices] == [
        ("needs_approval", "pending_approval", "Needs approval"),
        ("needs_second_approval", "pending_approval", "Needs another approval (1 of 2)"),
        ("decided", "approved_for_manual_execution", "Approved, to carry out by hand"),
        ("needs_approval", "pending_approval", "Needs approval"),
        ("decided", "denied", "Denied"),
        ("session_blocked", None, "Session blocked"),
    ]
    assert notices[-1]["url"] == f"{desk.server.url}/sessions/{request['session_id']}"
    assert usual.notices(4) == [notice for notice in notices if notice["type"] != "decided"]


def test_a_request_is_told_of_as_it_comes_nears_its_end_and_expires(desk):
    hook = desk.connect(Webhook(), topics=OF_REQUESTS)
    # The warning is due in the last quarter, which must be long enough for a busy machine to notice it.
    request = desk.ask(summary="Refund an order", ttl_seconds=6)
    assert [notice["type"] for notice in hook.notices(3)] == ["needs_approval", "expiring", "decided"]
    assert hook.notices(3)[-1]["state"] == "expired"

    first, code = hook.received[0], desk.agent.api("agents/get")["code"]
    assert (first.body.keys(), first.body["type"]) == ({"type", "timestamp", "data"}, "needs_approval")
    assert first.headers["webhook-id"] == desk.history(hook)[0]["id"]
    assert first.body["data"] | {"seq": 0, "at": ""} == {
        "type": "needs_approval",
        "seq": 0,
        "at": "",
        "title": f"Needs approval: refund for {code} (development, medium risk)",
        "summary": "Refund an order",
        "url": request["url"],
        "agent_id": request["agent_id"],
        "agent_code": code,
        "session_id": None,
        "request_id": request["id"],
        "tool": "refund",
        "environment": "development",
        "risk": "medium",
        "state": "pending_approval",
        "reason_code": request["reason_code"],
        "approvals": 0,
        "approvals_required": 1,
        "expires_at": request["expires_at"],
    }


def test_a_route_filters_by_agent_environment_risk_and_group(desk):
    admin, stranger = desk.admin, desk.agent
    desk.agent = admin.agent(environments=["development", "test"])
    group = admin.api("groups/create", name=f"g{uuid.uuid4().hex[:8]}", members=["admin"])["name"]
    admin.grant(desk.agent.id, "risky", risk="high")
    admin.grant(desk.agent.id, "grouped", approvers={"group": group})
    admin.grant(desk.agent.id, "tested", environment="test")
    admin.grant(desk.agent.id, "all", environment="test", risk="high", approvers={"group": group})
    routes = [
        ({}, ["plain", "risky", "grouped", "tested", "all"]),
        ({"environments": ["test"]}, ["tested", "all"]),
        ({"risks": ["high", "critical"]}, ["risky", "all"]),
        ({"groups": [group]}, ["grouped", "all"]),
        ({"risks": ["high"], "groups": [group]}, ["all"]),
    ]
    hooks = [(desk.connect(Webhook(), route), tools) for route, tools in routes]

    stranger.api("requests/create", call={"tool": "foreign"})
    for tool in routes[0][1]:
        place = "test" if tool in ("tested", "all") else "development"
        desk.agent.api("requests/create", call={"tool": tool, "environment": place})

    for hook, tools in hooks:
        assert [notice["tool"] for notice in hook.notices(len(tools))] == tools


def test_an_escalation_reaches_the_second_groups_channel(desk):
    first, second = (f"g{uuid.uuid4().hex[:8]}" for _ in range(2))
    for group in [first, second]:
        desk.admin.api("groups/create", name=group, members=["admin"])
    approvers = {"group": first, "escalate_to": second, "escalate_after_seconds": 1}
    desk.admin.grant(desk.agent.id, "deploy", approvers=approvers)
    early, late = (desk.connect(Webhook(), {"groups": [group]}) for group in [first, second])
    desk.ask("deploy")
    assert late.notices(1) == early.notices(2)[1:]


def test_a_checkpoint_by_webhook_or_mail_verifies_the_log(desk, tmp_path):
    hook, mailbox = (desk.connect(each, topics=["checkpoint"]) for each in [Webhook(), Mailbox()])
    [post], [mail] = hook.wait(), mailbox.wait()
    [attachment] = mail.message.iter_attachments()
    signed = post.body["data"]
    assert (post.body["type"], signed["verifier_key"] in mail.text) == ("checkpoint", True)
    desk.ask()
    variables = environment(TWOKEY_URL=desk.server.url, TWOKEY_TOKEN=desk.admin.api("tokens/create", name="t")["token"])

    def audit(*arguments):
        return subprocess.run([binary(), "audit", *arguments], env=variables, cwd=tmp_path, timeout=60).returncode

    def verify(checkpoint):
        (tmp_path / "held").write_bytes(checkpoint)
        return audit("verify", "log.jsonl", "--key", signed["verifier_key"], "--checkpoint", "held")

    assert audit("export", "--out", "log.jsonl") == 0
    assert (verify(signed["checkpoint"].encode()), verify(attachment.get_content())) == (0, 0)
    assert verify(signed["checkpoint"].replace(f"\n{signed['size']}\n", "\n1\n").encode()) != 0


def test_a_checkpoint_is_repeated_once_its_minutes_have_passed_and_the_log_has_grown(own_desk):
    desk, server = own_desk, own_desk.server

    # Two minutes apart, since the verifier refuses a time that is five minutes off.
    def restart(minutes):
        server.stop()
        server.variables = clock_off_by(minutes * 61) if minutes else {}
        server.start()

    def sent(count):
        eventually(lambda: sum(each["state"] == "delivered" for each in desk.history(hook)) >= count, "the deliveries")
        return [
            (post.body["type"], post.body["data"].get("size") or post.body["data"]["seq"]) for post in hook.received
        ]

    hook = desk.connect(Webhook(), topics=["checkpoint", "needs_approval"], checkpoint_minutes=2)
    [(kind, size)] = sent(1)
    assert kind == "checkpoint"
    # A checkpoint that is due goes before any notice.
    desk.ask(ttl_seconds=3600)
    assert sent(2)[1:] == [("needs_approval", size + 1)]
    restart(2)
    assert sent(3)[2:] == [("checkpoint", size + 1)]
    restart(4)
    desk.ask()
    assert sent(5)[3:] == [("checkpoint", size + 2), ("needs_approval", size + 2)]
    # A killed process would leave libfaketime's shared memory behind.
    restart(0)


def test_a_personal_agent_is_heard_of_only_where_others_are_asked_or_it_is_named(own_desk):
    admin = own_desk.admin
    owner = admin.person("member").api("auth/me")["username"]
    agent = admin.agent({"*": ASK, "wire": TWO_PEOPLE}, personal=True, owner=owner)
    general = own_desk.connect(Webhook(), {"agent_ids": []})
    named = own_desk.connect(Webhook(), {"agent_ids": [agent.id]})
    agent.api("requests/create", call={"tool": "build"})
    agent.api("sessions/signal", session="chat", turn="1", kind="prompt_injection", severity="high")
    agent.api("requests/create", call={"tool": "wire"})
    assert [notice.get("tool") for notice in named.notices(3)] == ["build", None, "wire"]
    assert [notice.get("tool") for notice in general.notices(1)] == ["wire"]
