"""`twokey mcp --upstream` before a server that loses its sessions and breaks its streams."""

import json
import threading
import time

import pytest

from adapters.gateway import DONE, call, message
from support.listener import Listener, Reply
from support.server import eventually

START = message("initialize", 0, protocolVersion="2025-11-25", capabilities={"roots": {}}, clientInfo={"name": "test"})


def stream(text):
    return Reply(200, text.encode(), {"Content-Type": "text/event-stream"})


class Upstream(Listener):
    def __init__(self):
        self.sessions, self.starts, self.ran, self.lost_status = {}, [], [], 404
        # By method, or "GET": replies that each take the usual one's place once.
        self.replies = {}
        # When each GET came, and its Last-Event-ID.
        self.streams = []
        self.before_refusing = lambda: None
        super().__init__(self._respond)

    def _respond(self, _path, headers, content):
        body = json.loads(content or "{}")
        method, session = body.get("method", "GET"), headers["Mcp-Session-Id"]
        if method == "GET":
            self.streams.append((time.monotonic(), headers["Last-Event-ID"]))
        if method == "tools/call" and self.sessions.get(session):
            self.ran.append(body["id"])
        if self.replies.get(method):
            return self.replies[method].pop(0)
        if method == "initialize" and not session:
            self.starts.append(body["params"])
            session = f"session-{len(self.starts)}"
            self.sessions[session] = False
            result = {"protocolVersion": "2025-11-25"}
            return Reply(200, {"jsonrpc": "2.0", "id": body["id"], "result": result}, {"Mcp-Session-Id": session})
        if method == "GET":
            return Reply(405)
        if method == "notifications/initialized" and session in self.sessions:
            self.sessions[session] = True
            return Reply(202, b"")
        if not self.sessions.get(session):
            self.before_refusing()
            return Reply(self.lost_status, {"jsonrpc": "2.0", "error": {"code": -32000, "message": "No session"}})
        return Reply(200, {"jsonrpc": "2.0", "id": body["id"], "result": DONE})


@pytest.fixture
def agent(mcp_agent):
    return mcp_agent


@pytest.fixture
def upstream():
    upstream = Upstream()
    yield upstream
    upstream.close()


@pytest.fixture
def gateway(upstream, start_gateway):
    gateway = start_gateway("--hold", "--upstream", upstream.origin)
    gateway.ask(START)
    gateway.send(message("notifications/initialized"))
    eventually(lambda: upstream.streams, "the gateway to listen")
    return gateway


@pytest.mark.parametrize("status", [404, 400])
def test_each_lost_session_is_replaced_and_the_call_runs_once(gateway, upstream, agent, status):
    upstream.lost_status = status
    for id in [1, 2]:
        upstream.sessions.clear()
        assert gateway.ask(call(id, "lookup"))["result"] == DONE
    assert (upstream.starts, upstream.ran) == ([START["params"]] * 3, [1, 2])
    assert (agent.states(), gateway.heard) == (["executed"] * 2, [])
    eventually(lambda: len(upstream.streams) > 1, "the gateway to listen again")


@pytest.mark.parametrize("status", [400, 500])
def test_any_other_refusal_is_not_sent_again(gateway, upstream, agent, status):
    error = {"code": -32602, "message": "Bad call"}
    upstream.replies["tools/call"] = [Reply(status, {"jsonrpc": "2.0", "id": None, "error": error})]
    assert gateway.ask(call(1, "lookup"))["error"] == error
    assert (len(upstream.starts), upstream.ran, agent.states()) == (1, [1], ["failed"])


def test_a_call_is_sent_again_only_once(gateway, upstream):
    upstream.replies["tools/call"] = [Reply(404)] * 3
    assert "404" in gateway.ask(call(1, "lookup"))["error"]["message"]
    assert (len(upstream.starts), len(upstream.replies["tools/call"])) == (2, 1)


@pytest.mark.parametrize("status", [404, 400])
def test_several_calls_at_once_make_one_new_session(gateway, upstream, status):
    ids, together = [1, 2, 3, 4], threading.Barrier(4, timeout=60)
    upstream.lost_status, upstream.before_refusing = status, together.wait
    upstream.sessions.clear()
    for id in ids:
        gateway.send(call(id, "lookup"))
    assert [gateway.answer(id)["result"] for id in ids] == [DONE] * 4
    assert (len(upstream.starts), sorted(upstream.ran)) == (2, ids)


@pytest.mark.parametrize(
    ("method", "reply"),
    [
        ("initialize", Reply(503)),
        ("initialize", None),
        ("initialize", Reply(200, {"error": {"code": -32603, "message": "Starting"}})),
        ("notifications/initialized", None),
    ],
)
def test_a_new_session_that_cannot_be_had_is_tried_for_again(gateway, upstream, agent, method, reply):
    upstream.sessions.clear()
    upstream.replies[method] = [reply]
    assert "The call was not run" in gateway.ask(call(1, "lookup"))["error"]["message"]
    assert gateway.ask(call(2, "lookup"))["result"] == DONE
    assert (upstream.ran, agent.states()) == ([2], ["failed", "executed"])


def test_an_allowance_ends_with_the_servers_session(gateway, upstream, agent, admin):
    gateway.send(call(1))
    admin.approve(agent.request(), allow_session={"scope": "tool", "minutes": 30})
    assert gateway.answer(1)["result"] == gateway.ask(call(2))["result"] == DONE
    upstream.sessions.clear()
    assert gateway.ask(message("tools/list", 3))["result"] == DONE
    gateway.send(call(4))
    agent.request()
    assert upstream.ran == [1, 2]


def test_a_broken_stream_is_taken_up_no_sooner_than_its_retry(gateway, upstream, agent):
    answer = json.dumps({"jsonrpc": "2.0", "id": 1, "result": DONE})
    upstream.replies["tools/call"] = [stream("id: a\nretry: 1500\ndata:\n\n")]
    upstream.replies["GET"] = [stream("id: b\ndata:\n\n"), stream(f"id: c\ndata: {answer}\n\n")]
    sent = time.monotonic()
    assert gateway.ask(call(1, "lookup"))["result"] == DONE
    _, (first, after_a), (second, after_b) = upstream.streams
    assert (after_a, after_b, upstream.ran, agent.states()) == ("a", "b", [1], ["executed"])
    assert min(first - sent, second - first) >= 1.5


def test_a_stream_that_cannot_be_taken_up_leaves_the_outcome_unknown(gateway, upstream, agent):
    upstream.replies["tools/call"] = [stream("id: a\nretry: 20\ndata:\n\n")]
    assert "may have run" in gateway.ask(call(1, "lookup"))["error"]["message"]
    assert (upstream.ran, agent.states()) == ([1], ["consumed"])
