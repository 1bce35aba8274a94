"""`twokey mcp` forwards a call only while its client is known to want it."""

import signal

import pytest

from adapters.gateway import DONE, NEW, call, message, refusal
from support.server import eventually

NOT_YET = "This call has not run yet"
ADA, EVE = {"to": "ada", "copies": 1}, {"to": "eve", "copies": 1}


@pytest.fixture
def agent(mcp_agent):
    return mcp_agent


@pytest.fixture
def gateway(start_gateway):
    return start_gateway()


def park(gateway, agent, *calls):
    """Returns their requests, once each call has been told to wait."""
    for count, body in enumerate(calls, len(agent.requests()) + 1):
        gateway.send(body)
        eventually(lambda count=count: len(agent.requests()) == count, "the call's request")
    requests = agent.requests()[-len(calls) :]
    for body, request in zip(calls, requests, strict=True):
        said = refusal(gateway.answer(body["id"]))
        assert NOT_YET in said
        assert request["url"] in said
    return requests


def test_repeats_take_up_one_request_and_its_approval_runs_once(gateway, agent, admin):
    [request] = park(gateway, agent, call(1, arguments=ADA, meta={"progressToken": 1}))
    assert NOT_YET in refusal(gateway.ask(call(2, arguments=ADA)))
    assert (agent.states(), gateway.forwarded(), gateway.heard) == (["pending_approval"], [], [])

    admin.approve(request)
    repeat = call(3, arguments=dict(reversed(ADA.items())), meta={"progressToken": 3})
    assert gateway.ask(repeat)["result"] == DONE
    gateway.send(call(4, arguments=ADA))
    assert agent.request()["id"] != request["id"]
    assert (agent.states(), gateway.forwarded()) == (["executed", "pending_approval"], [repeat])


def test_an_approval_while_nobody_asks_is_neither_spent_nor_given_to_another_call(gateway, agent, admin):
    admin.approve(*park(gateway, agent, call(1, arguments=ADA)))
    park(gateway, agent, call(2, arguments=EVE), call(3, "wipe", arguments=ADA))
    assert (agent.states(), gateway.forwarded()) == (["authorized", "pending_approval", "pending_approval"], [])
    assert gateway.ask(call(4, arguments=ADA))["result"] == DONE


def test_an_approval_that_is_never_taken_up_expires(gateway, agent, admin):
    admin.grant(agent.id, "send", interface="mcp", consume_window_seconds=1)
    admin.approve(*park(gateway, agent, call(1)))
    agent.request("expired")
    assert "xpired" in refusal(gateway.ask(call(2)))
    assert (agent.states(), gateway.forwarded()) == (["expired"], [])


def test_a_repeat_gets_the_edit_and_the_note(gateway, agent, admin):
    admin.approve(*park(gateway, agent, call(1, arguments=ADA)), arguments=EVE, comment="Eve handles this")
    [note] = gateway.ask(call(2, arguments=ADA))["result"]["content"]
    assert "Eve handles this" in note["text"]
    assert gateway.forwarded() == [call(2, arguments=EVE)]


def test_a_denial_is_kept_for_the_repeat_and_told_once(gateway, agent, admin):
    admin.deny(*park(gateway, agent, call(1, arguments=ADA)), "Not today")
    park(gateway, agent, call(2, arguments=EVE))
    assert "Not today" in refusal(gateway.ask(call(3, arguments=ADA)))
    assert agent.states() == ["denied", "pending_approval"]
    gateway.send(call(4, arguments=ADA))
    eventually(lambda: len(agent.requests()) == 3, "a new request")
    assert gateway.forwarded() == []


def test_a_repeat_meets_the_policy_of_its_own_time(gateway, agent, admin):
    admin.approve(*park(gateway, agent, call(1)))
    admin.api("rules/create", name=agent.id, agent_id=agent.id, when="true", effect="deny")
    assert NOT_YET not in refusal(gateway.ask(call(2)))
    assert (agent.states(), gateway.forwarded()) == (["denied"], [])


def test_cancelling_a_repeat_withdraws_the_request(gateway, agent):
    park(gateway, agent, call(1))
    gateway.send(call(2))
    gateway.send(message("notifications/cancelled", requestId=2))
    agent.request("cancelled")
    assert (gateway.forwarded(), gateway.heard) == ([], [])
    gateway.send(call(3))
    agent.request()


@pytest.mark.parametrize("how", ["end of input", signal.SIGTERM])
def test_exiting_cancels_what_waits_for_a_repeat(start_gateway, agent, admin, how):
    # In a session that outlives the gateway, since ending one would cancel the requests too.
    gateway = start_gateway("--session", "chat")
    admin.approve(park(gateway, agent, call(1, arguments=ADA), call(2, arguments=EVE))[0])
    if how == "end of input":
        gateway.process.stdin.close()
    else:
        gateway.process.send_signal(how)
    assert gateway.process.wait(60) == 0
    assert (gateway.forwarded(), agent.states()) == ([], ["cancelled", "cancelled"])


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["older first", "newer first"])
def test_two_equal_calls_need_an_approval_each(gateway, agent, admin, order):
    requests = park(gateway, agent, call(1), call(2))
    for runs, place in enumerate(order, 1):
        admin.approve(requests[place])
        # The first repeat may come before the gateway has heard of the approval.
        assert any(gateway.ask(call(f"{runs}-{attempt}"))["result"] == DONE for attempt in range(2))
        assert (len(gateway.forwarded()), agent.states()[place], len(agent.states())) == (runs, "executed", 2)


def client(name, version="1.0.0"):
    return {"name": name, "version": version}


# The gateway's options, the client's introduction, and the call's `_meta`.
KEPT_OPEN = [
    (["--hold"], client("gemini-cli-mcp-client"), None),
    ([], client("claude-code"), {"progressToken": 1}),
    ([], client("codex-mcp-client", "0.177.3"), None),
    ([], client("codex-mcp-client", "1.0.0"), None),
    ([], None, NEW | {"io.modelcontextprotocol/clientInfo": client("codex-mcp-client", "0.200.0")}),
]
TOLD_TO_WAIT = [
    ([], client("gemini-cli-mcp-client"), {"progressToken": 1}),
    ([], client("claude-code"), None),
    ([], client("codex-mcp-client", "0.177.2"), None),
    ([], client("codex-mcp-client", "0.99.0"), None),
    ([], client("codex-mcp-client", "unknown"), None),
]


def test_a_call_is_kept_open_only_for_a_client_that_cancels(start_gateway, agent, admin):
    def calling(options, introduction, meta):
        gateway = start_gateway(*options)
        gateway.ask(message("initialize", 0, clientInfo=introduction) if introduction else message("ping", 0))
        gateway.send(call(1, meta=meta))
        return gateway

    kept, told = ([calling(*case) for case in cases] for cases in (KEPT_OPEN, TOLD_TO_WAIT))
    assert all(NOT_YET in refusal(gateway.answer(1)) for gateway in told)
    for request in agent.requests():
        admin.approve(request)
    assert [gateway.answer(1)["result"] for gateway in kept] == [DONE] * len(kept)
    assert [len(gateway.forwarded()) for gateway in told] == [1] * len(told), "only initialize"
    assert sorted(agent.states()) == ["authorized"] * len(told) + ["executed"] * len(kept)


def test_a_silent_twokey_leaves_nothing_to_take_up(start_gateway, silent_url):
    gateway = start_gateway("--session", "chat", TWOKEY_URL=silent_url)
    assert "The call was not run" in refusal(gateway.ask(call(1, "lookup")))
    assert gateway.forwarded() == []
