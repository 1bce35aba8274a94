"""Clients that are slow, gone, too many or too large."""

import json
import select
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from production.calls import FREE_CALL, ask, consume
from production.length import times
from production.log import verified
from production.wire import BROKEN, Wire
from support.callers import FREE, Person
from support.server import eventually

MIB = 1 << 20


@pytest.fixture
def dial(cleanup):
    def dial(server, sent=b""):
        client = cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port.number), timeout=60))
        client.sendall(sent)
        return client

    return dial


def head(agent, length, operation="requests/create"):
    lines = [f"POST /api/v1/{operation} HTTP/1.1", "Host: twokey", f"Authorization: Bearer {agent.key}"]
    framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    return "\r\n".join([*lines, framing, "", ""]).encode()


def until_closed(client):
    heard = b""
    with suppress(ConnectionError):
        while more := client.recv(65536):
            heard += more
    return heard


def padded(length):
    return json.dumps({"call": FREE_CALL}).encode().ljust(length)


def test_slow_and_silent_clients_are_dropped_but_waiters_are_not(serve, dial, connect):
    server = serve(config="[limits]\nclient_seconds = 2\n")
    admin = Person(server, "admin")
    agent = admin.agent()
    request, waiter = ask(agent), connect(server, agent)
    waiter.send("requests/wait", {"id": request["id"], "timeout_seconds": 60})
    silent, idle = dial(server), dial(server, b"GET /healthz HTTP/1.1\r\nHost: twokey\r\n\r\n")
    stalled = dial(server, head(agent, 100) + b"{")
    dripping = [dial(server, b"GET /healthz HTTP/1.1\r\nX-Slow: "), dial(server, head(agent, MIB))]

    def drip():
        for client in select.select(dripping, [], [], 0.2)[0]:
            dripping.remove(client)
            assert b" 200 " not in until_closed(client)
        for client in dripping:
            with suppress(ConnectionError):
                client.send(b" ")
        return not dripping

    eventually(drip, "the dripping clients to be dropped")
    assert until_closed(silent) == b""
    assert until_closed(idle).startswith(b"HTTP/1.1 200")
    assert b"did not arrive within 2 seconds" in until_closed(stalled)
    admin.approve(request)
    assert waiter.receive().ok["state"] == "authorized"
    assert agent.states() == ["authorized"]
    verified(admin)


def test_connections_past_the_limit_are_closed(serve, dial, connect):
    server = serve(config="[limits]\nconnections = 8\nclient_seconds = 600\n")

    def is_served(wire):
        with suppress(*BROKEN):
            wire.connection.request("GET", "/healthz")
            return wire.receive().ok

    held = [connect(server) for _ in range(8)]
    assert all(map(is_served, held))
    assert until_closed(dial(server)) == b""
    assert all(map(is_served, held))
    held[0].close()
    eventually(lambda: is_served(connect(server)), "a place to come free")


def test_vanished_waiters_leave_nothing_behind(serve):
    server = serve()
    admin = Person(server, "admin")
    agent = admin.agent()
    request = ask(agent, ttl_seconds=3600)

    def wave():
        """The memory that the server is left with."""
        waits_end = time.monotonic() + 60
        wires = [Wire(server.url, agent) for _ in range(200)]
        for wire in wires:
            wire.send("requests/wait", {"id": request["id"], "timeout_seconds": 60})
        assert agent.states() == ["pending_approval"]
        for wire in wires:
            wire.close()
        eventually(lambda: server.sockets() == 0, "the server to close its ends")
        assert time.monotonic() < waits_end
        return server.megabytes("VmRSS")

    before = wave()
    for _ in range(times(3, 100)):
        assert wave() < before + 30
    admin.approve(request)
    assert consume(agent, request) == "granted"
    verified(admin)


def test_large_bodies_share_bounded_room(serve, dial, connect):
    server = serve(config=f"[limits]\nbody_bytes = {2 * MIB}\nclient_seconds = 600\n")
    admin = Person(server, "admin")
    agent, body = admin.agent({"*": FREE}), padded(2 * MIB)
    before = server.megabytes()
    # Each lacks its last byte, so the server holds all that it has room for.
    clients = [dial(server, head(agent, len(body)) + body[:-1]) for _ in range(times(100, 400))]
    wire = connect(server, agent)

    def large():
        wire.send("requests/create", body)
        return wire.receive()

    def refusal():
        if (answer := large()).status != 200:
            return answer
        # This call may have had room that one of the others needed at that moment.
        clients.append(dial(server, head(agent, len(body)) + body[:-1]))

    refused = eventually(refusal, "the room to be taken")
    assert (refused.status, refused.headers["Retry-After"]) == (503, "2")
    assert wire.post("requests/create", call=FREE_CALL, consume=True).ok["outcome"] == "granted"

    for client in clients:
        client.sendall(body[-1:])
    statuses = Counter(client.recv(12, socket.MSG_WAITALL)[-3:] for client in clients)
    assert set(statuses) == {b"200", b"503"}
    # The first 64 KiB of each body are not counted, and the last few may still have been on their way.
    assert statuses[b"200"] <= 24
    assert server.megabytes() < before + 100 + len(clients) / 4
    assert large().status == 200
    verified(admin)


def test_bodies_past_the_limit_are_refused_and_not_kept(serve, dial, connect):
    server = serve(config=f"[limits]\nbody_bytes = {MIB}\n")
    admin = Person(server, "admin")
    agent = admin.agent({"*": FREE})
    wire, before = connect(server, agent), server.megabytes()
    for length, status in [(MIB, 200), (MIB + 1, 413), *[(12 * MIB, 413)] * times(3, 100), (100, 200)]:
        wire.send("requests/create", padded(length))
        assert wire.receive().status == status
    assert dial(server, head(agent, 1 << 40)).recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 413"

    endless = dial(server, head(agent, None))

    def pour():
        for _ in range(500):
            endless.sendall(b"100000\r\n" + b" " * MIB + b"\r\n")

    with pytest.raises(ConnectionError):
        pour()
    assert server.megabytes() < before + 50
    assert len(agent.requests()) == 2
    verified(admin)


def test_a_flood_of_sign_ins_takes_bounded_memory(serve, connect):
    server = serve(config='trusted_proxies = ["127.0.0.1"]\n')
    admin = Person(server, "admin")
    agent, before = admin.agent({"*": FREE}), server.megabytes()

    def flood(lane):
        wire, statuses = connect(server), []
        for number in range(times(1, 16)):
            # A new name each time, and an address for each lane, so that throttling spares no hashing.
            wire.headers["X-Forwarded-For"] = f"192.0.2.{lane}"
            statuses.append(wire.post("auth/login", username=f"nobody-{lane}-{number}", password="wrong").status)
        return statuses

    with ThreadPoolExecutor(64) as pool:
        floods = pool.map(flood, range(64))
        for _ in range(10):
            assert ask(agent, consume=True)["outcome"] == "granted"
        statuses = {status for each in floods for status in each}
    assert {401} <= statuses <= {401, 429, 503}
    # A hash takes 19 MiB, so 64 at once would take 1,200.
    assert server.megabytes() < before + 250
    verified(Person(server, "admin"))


def test_one_agent_over_its_rate_leaves_another_alone(serve, connect):
    server = serve(config="[limits]\nrequests_per_second_per_agent = 5\n")
    admin = Person(server, "admin")
    greedy, modest = admin.agent({"*": FREE}), admin.agent({"*": FREE})
    flood, answers = [connect(server, greedy) for _ in range(64)], []
    # No more than its own rate lets it make at once.
    for _ in range(5):
        for wire in flood:
            wire.send("requests/create", {"call": FREE_CALL})
        assert consume(modest, ask(modest)) == "granted"
        answers += [wire.receive() for wire in flood]
    assert {answer.status for answer in answers} == {200, 429}
    assert all(answer.headers["Retry-After"] for answer in answers if answer.status == 429)
    assert len(greedy.requests()) == sum(answer.status == 200 for answer in answers)
    verified(admin)
