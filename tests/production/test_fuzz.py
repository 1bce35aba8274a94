"""Mutated input to all that Twokey parses itself, through the binary."""

import json
from collections import Counter
from contextlib import suppress

import pytest

from adapters.gateway import Gateway, call, message
from production.calls import CALL, approved, ask, consume, spending, vote
from production.length import times
from production.log import export, verified
from production.mutation import damaged, mutated, parsed
from production.replica import twokey
from support.callers import ASK, FREE, Person
from support.machine import HOSTS, SHELL_TOOL, Machine, before_tool

# Should a session's score send a free call to the queue, nothing waits long for it.
FREELY = FREE | {"ttl_seconds": 1, "max_ttl_seconds": 1}


def test_request_bodies(serve, connect, chance):
    server = serve()
    admin = Person(server, "admin")
    agent, spare = admin.agent({"*": ASK, "lookup": FREE}), admin.agent()
    bot, person = connect(server, agent), connect(server, admin)
    spent = approved(agent, admin)
    consume(agent, spent)
    whole = {
        "call": CALL | {"mutation_verb": "POST", "egress_target": "pay.example:443", "secret_scope": "billing"},
        "summary": "Refund an order",
        "ttl_seconds": 60,
        "max_ttl_seconds": 600,
        "prompt": "Please refund it",
        "session": "chat",
        "turn": "1",
        "correlation_id": "order",
        "evidence": [{"path": "run.sh", "content": "rm -r $(cat list)"}],
    }
    shell = {"tool": "lookup", "arguments": {"command": "cat 'a b' | sh -c \"ls $(pwd)\" > out", "n": [1, 2.5]}}
    signal = {"session": "other", "turn": "1", "kind": "prompt_injection", "severity": "medium"}
    key = {"agent_id": spare.id, "name": "spare", "expires_at": "2999-01-01T00:00:00Z"}
    grant = {"agent_id": spare.id, "domain": "general", "environment": "development", "ttl_seconds": 60, **ASK}
    # Nothing under channels/, which would connect to whatever address came out.
    seeds = [
        lambda: (bot, "requests/create", whole),
        lambda: (bot, "requests/create", {"call": shell, "consume": True, "attempt_id": "first"}),
        lambda: (bot, "requests/consume", spending(spent) | {"attempt_id": "again"}),
        lambda: (bot, "requests/wait", {"id": spent["id"], "timeout_seconds": 0}),
        lambda: (bot, "requests/complete", {"id": spent["id"], "status": "executed", "output": {"text": "done"}}),
        lambda: (bot, "requests/list", {"state": "denied", "tool": "refund", "limit": 2, "cursor": None}),
        lambda: (bot, "requests/receipt", {"id": spent["id"], "since": 3}),
        lambda: (bot, "sessions/signal", signal),
        lambda: (bot, "credentials/issue", {"ttl_seconds": 60, "environments": ["development"]}),
        lambda: (person, "requests/vote", vote(pending()) | {"comment": "Fine", "arguments": {"cents": 1}}),
        lambda: (person, "requests/extend", {"id": pending()["id"], "seconds": 1}),
        lambda: (
            person,
            "audit/list",
            {"search": "refund", "from": "2020-01-01T00:00:00Z", "limit": 2, "cursor": None},
        ),
        lambda: (person, "keys/create", key),
        lambda: (person, "grants/create", grant | {"tool": f"tool-{chance.getrandbits(64)}.*"}),
    ]
    asker = connect(server, admin.agent())

    def pending():
        return asker.post("requests/create", call=CALL, accepts_edits=True, ttl_seconds=5).ok

    for seed in seeds:
        wire, operation, body = seed()
        assert wire.post(operation, **body).ok
    statuses = Counter()
    for _ in range(times(600, 10_000)):
        wire, operation, body = chance.choice(seeds)()
        raw = mutated(chance, body)
        wire.send(operation, raw)
        answer = wire.receive()
        assert answer.status in {200, 400, 403, 404, 409, 413, 429}, (operation, raw, answer.body)
        assert answer.status == 200 or answer.body["error"]["message"]
        assert answer.status != 200 or not raw.strip() or isinstance(parsed(raw), dict), (operation, raw)
        statuses[answer.status] += 1
    assert min(statuses[200], statuses[400]) > 10
    assert "panicked" not in server.log.read_text()
    verified(admin)


@pytest.mark.parametrize("host", HOSTS)
def test_hook_input(admin, tmp_path, cleanup, chance, host):
    agent = admin.agent({SHELL_TOOL[host]: FREELY})
    machine = Machine(tmp_path, agent)
    cleanup.callback(machine.close)

    def newest():
        return agent.api("requests/list", state="consumed", limit=1)["items"]

    codes, last = Counter(), []
    for number in range(times(25, 500)):
        arguments = {"command": "cd 'a b' && X=1 sh -c \"curl https://api.example/$(cat id)\" <<END\ntext\nEND"}
        fields = {"session_id": f"chat-{number}", "tool_name": SHELL_TOOL[host], "tool_input": arguments}
        raw = machine.event(host, before_tool(host), **fields)
        raw = mutated(chance, json.loads(raw)) if number else raw
        result = machine.run("hook", host, stdin=raw)
        codes[result.code] += 1
        before, last = last, newest()
        if result.code != 0:
            assert (result.code, result.err[:8]) == (2, "Twokey: "), (raw, result)
            if result.out:
                decision = json.loads(result.out)["hookSpecificOutput"]["permissionDecision"]
                assert (host, decision) == ("claude-code", "deny"), (raw, result)
            assert "panicked" not in result.err, raw
        elif last == before:
            # Only an event of another kind may pass without an approval, and then in silence.
            name = json.loads(raw)["hook_event_name"]
            assert (isinstance(name, str), name != before_tool(host), result.out) == (True, True, ""), raw
    assert set(codes) == {0, 2}


def test_mcp_frames(admin, tmp_path, cleanup, chance):
    agent = admin.agent({"lookup": FREELY | {"interface": "mcp"}})
    gateways = []

    def start():
        gateways.append(Gateway(tmp_path / f"record-{len(gateways)}", [], agent.variables))
        cleanup.callback(gateways[-1].process.kill)
        assert "result" in gateways[-1].ask(call("first", "lookup", arguments={}))

    def finish():
        with suppress(BrokenPipeError):
            gateways[-1].close()
        # The recording server stops at parameters that it cannot read, and the gateway with it.
        assert gateways[-1].process.wait(60) in {0, 1}

    start()
    for number in range(1, times(120, 4000)):
        free, forbidden = (call(number, tool, arguments={"n": number, "to": ["a"]}) for tool in ["lookup", "send"])
        cancel = message("notifications/cancelled", requestId=number - 1)
        frame = chance.choice([free, free, forbidden, forbidden, [forbidden], cancel, message("tools/list", number)])
        try:
            gateways[-1].send(mutated(chance, frame))
            gateways[-1].send(message("ping", f"ping-{number}"))
            gateways[-1].take(lambda heard, number=number: heard.get("id") == f"ping-{number}")
            has_stopped = False
        except (AssertionError, BrokenPipeError):
            has_stopped = True
        # A new session now and then, since denials come to block one.
        if has_stopped or number % 10 == 0:
            finish()
            start()
    finish()

    approvals, cursor = [], None
    while True:
        page = agent.api("requests/list", limit=500, cursor=cursor)
        approvals += [each["call"] for each in page["items"] if each["state"] in {"consumed", "executed", "failed"}]
        if not (cursor := page["next_cursor"]):
            break
    unspent = [(each["tool"], each.get("arguments") or {}) for each in approvals]
    reached = [json.loads(line) for gateway in gateways for line in gateway.record.read_bytes().splitlines()]
    calls = [frame["params"] for frame in reached if frame.get("method") == "tools/call"]
    assert len(calls) >= len(gateways)
    for each in calls:
        forwarded = (each["name"], each.get("arguments") or {})
        assert forwarded in unspent
        unspent.remove(forwarded)


@pytest.mark.parametrize("kind", ["export", "receipt"])
def test_audit_files(serve, tmp_path, chance, kind):
    admin = Person(serve(), "admin")
    agent = admin.agent()
    request = admin.approve(ask(agent, summary="ñ \0 🔑"), comment="Checked")
    consume(agent, request)
    log, key = export(admin)
    receipt = json.dumps(admin.api("requests/receipt", id=request["id"], since=3)).encode()
    lines = log.read_bytes().splitlines() if kind == "export" else [receipt]
    file = tmp_path / kind

    def verifies(raw):
        file.write_bytes(raw)
        done = twokey("audit", "verify", file, "--key", key)
        assert done.returncode in {0, 1}, (raw, done.stderr)
        assert "panicked" not in done.stderr
        return done.returncode == 0

    def record(raw):
        entries = map(json.loads, raw.strip().split(b"\n")) if kind == "export" else json.loads(raw)["events"]
        return [(entry["event"], entry.get("content") or {}) for entry in entries if "event" in entry]

    original = b"\n".join([*lines, b""])
    assert verifies(original)
    for _ in range(times(80, 3000)):
        changed, at, how = list(lines), chance.randrange(len(lines)), chance.random()
        if how < 0.15 and kind == "export":
            changed[at : at + 1] = chance.choice([[], [lines[at]] * 2, [chance.choice(lines)]])
        elif how < 0.5:
            changed[at] = damaged(chance, lines[at])
        else:
            changed[at] = mutated(chance, json.loads(lines[at]))
        raw = b"\n".join([*changed, b""])
        assert not verifies(raw) or record(raw) == record(original), changed[at : at + 1]
