"""Memory grows in line with a call's size, and only so many large answers are in flight."""

import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from production.calls import approved, ask, consume
from support.callers import Person

SESSION = {"session": "chat", "sources": [{"id": "guard", "generation": 1}]}


@pytest.fixture
def server(serve):
    """A fault ends it at 4 GB, before it can exhaust the machine."""
    server = serve()
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    return server


@pytest.fixture
def admin(server):
    return Person(server, "admin")


def store_large(server, agent, arguments, count):
    """Restarts the server, so that its peak owes nothing to taking them in."""
    made = [ask(agent, call={"tool": "load", "arguments": arguments})["id"] for _ in range(count)]
    server.stop()
    server.start()
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    return made


def test_many_paths_under_a_deep_folder_take_little(server, admin):
    agent = admin.agent()

    def read(paths):
        return ask(agent, call={"tool": "read", "arguments": {"cwd": "/a" * 7000, "paths": paths}}, **SESSION)

    before = server.megabytes()
    request = read(["x"] * 20_000)
    card = admin.http.post(f"{server.url}/api/console/card", json={"id": request["id"]})
    assert card.status_code == 200, card.text
    admin.approve(request, allow_session={"minutes": 10, "scope": "tool", "folder": "/a"})
    assert read(["y"] * 20_000)["reason_code"] == "session_allowance"
    assert read(["y"] * 20_000 + ["/b"])["state"] == "pending_approval"
    # A copy of the folder for each path would take 280 MB as text, and 2 GB as segments.
    assert server.megabytes() < before + 150


def test_lists_of_large_calls_pass_their_json_through(server, admin, connect):
    agent, arguments = admin.agent(), {"rows": [{"a": 0}] * 125_000}
    store_large(server, agent, arguments, 5)
    before = server.megabytes()

    def listed(_):
        items = connect(server, agent).post("requests/list").ok["items"]
        return [item["call"]["arguments"] == arguments for item in items]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(listed, range(4))) == [[True] * 5] * 4
    # Each list is 5 MB of text, and would be 300 MB once parsed.
    assert server.megabytes() < before + 150


def test_a_caller_that_reads_no_answers_holds_only_two_and_holds_up_nobody_else(server, admin, connect):
    greedy, modest, arguments = admin.agent(), admin.agent(), {"text": "x" * 4_000_000}
    large = ask(modest, call={"tool": "load", "arguments": arguments})
    store_large(server, greedy, arguments, 4)
    before = server.megabytes()
    wires = [connect(server, greedy) for _ in range(40)]
    for wire in wires:
        wire.connection.connect()
        wire.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        wire.send("requests/list", {})

    assert modest.api("requests/get", id=large["id"])["call"]["arguments"] == arguments
    assert consume(greedy, approved(greedy, admin)) == "granted"

    # No answer can end before it is read, so all but two give up waiting for their turn.
    responses = [wire.connection.getresponse() for wire in wires]
    assert sorted(response.status for response in responses) == [200] * 2 + [503] * 38
    # All 40 at once would take 640 MB.
    assert server.megabytes() < before + 300
    for response in responses:
        body = json.loads(response.read())
        assert len(body["items"]) >= 4 if response.status == 200 else response.headers["Retry-After"] == "2"
    assert len(greedy.requests()) == 5
