"""A database that is away, full or locked, and a clock that is wrong."""

import errno
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path

import pytest

from production.calls import FREE_CALL, approved, ask, consume, spending, vote
from production.length import times
from production.log import histories, verified
from production.postgres import psql, sql
from production.replica import on
from production.wire import once
from support.callers import ASK, FREE, Agent, Person
from support.clock import clock_off_by
from support.server import eventually, freeze

GRANTS = {"*": ASK, "lookup": FREE}
SPENT = ["created", "voted", "consumed"]
WRITE_LOCK = int.from_bytes(b"twokey")


def allow(agent):
    return once(agent, "requests/create", call=FREE_CALL, consume=True)


def recovers(agent):
    eventually(lambda: allow(agent).body.get("outcome") == "granted", "calls to be allowed again")


def probe(caller, route):
    return caller.http.get(f"{caller.server.url}/{route}").status_code


@pytest.mark.parametrize("how", [signal.SIGQUIT, signal.SIGINT][: times(1, 2)], ids=lambda how: how.name)
def test_postgresql_restarts(pair, postgres, background, how):
    first, second = pair
    admin = Person(first, "admin")
    agent = admin.agent(GRANTS)
    pending, ready, spent = ask(agent), approved(agent, admin), approved(agent, admin)
    assert consume(agent, spent) == "granted"

    postgres.stop(how)
    tries = []
    for replica in pair:
        tries += [
            background(allow, on(replica, agent)),
            background(once, on(replica, agent), "requests/consume", **spending(ready)),
            background(once, on(replica, admin), "requests/vote", **vote(pending)),
        ]
    assert (probe(agent, "healthz"), probe(agent, "readyz")) == (200, 503)
    assert [each.result(90).status for each in tries] == [503] * 6

    postgres.start()
    for replica in pair:
        recovers(on(replica, agent))
    waiting = background(on(second, agent).api, "requests/wait", id=pending["id"], timeout_seconds=60)
    admin.approve(pending)
    assert waiting.result(30)["state"] == "authorized"
    assert [consume(agent, each) for each in [pending, ready, spent]] == ["granted", "granted", "already_consumed"]
    changes = histories(verified(admin))
    assert [changes[each["id"]] for each in [pending, ready, spent]] == [SPENT] * 3


def test_the_disk_fills(prepare, tmp_path):
    """A real ENOSPC, on a small file system that only the server has, and that the test reaches through /proc."""
    server, pid = prepare(), tmp_path / "pid"
    server.data.mkdir()
    server.wrapper = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--size", str(32 << 20)]
    server.wrapper += ["--tmpfs", server.data, "sh", "-c", 'echo $$ > "$0"; exec "$@"', pid]
    server.start()
    admin = Person(server, "admin")
    agent = admin.agent(GRANTS)
    ready = [approved(agent, admin) for _ in range(12)]
    ballast = Path(f"/proc/{pid.read_text().strip()}/root{server.data}/ballast")
    with pytest.raises(OSError, check=lambda failure: failure.errno == errno.ENOSPC):
        ballast.write_bytes(bytes(33 << 20))

    # The journal has room left inside its file. What is granted from that room must be kept.
    allowed = []
    while (answer := allow(agent)).status == 200:
        allowed.append(answer.body["id"])
    assert answer.status == 503
    spent = 0
    while (answer := once(agent, "requests/consume", **spending(ready[spent]))).status == 200:
        assert answer.body["outcome"] == "granted"
        spent += 1
    for _ in range(5):
        assert (allow(agent).status, once(agent, "requests/consume", **spending(ready[spent])).status) == (503, 503)

    ballast.unlink()
    recovers(agent)
    assert [consume(agent, each) for each in ready] == ["already_consumed"] * spent + ["granted"] * (12 - spent)
    changes = histories(verified(admin))
    assert [changes[each["id"]] for each in ready] == [SPENT] * 12
    assert [changes[each] for each in allowed] == [["created", "consumed"]] * len(allowed)
    assert len(changes) == 12 + len(allowed) + 1


def test_a_replica_freezes_with_the_write_lock(pair, database, connect):
    frozen, other = pair
    admin = Person(other, "admin")
    agent = admin.agent(GRANTS)
    request = approved(agent, admin)

    def at_the_lock(granted):
        locks = "pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory'"
        mine = f"datname = current_database() AND granted = {granted}"
        return sql(database, f"SELECT application_name FROM {locks} AND {mine}")

    # The test holds the lock until the replica waits for it and is frozen, so that it is frozen as it gets it.
    caught = connect(frozen, agent)
    with subprocess.Popen(psql(database), stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as holder:
        print(f"SELECT pg_advisory_lock({WRITE_LOCK});", file=holder.stdin, flush=True)
        eventually(lambda: at_the_lock(True) == ["psql"], "the test to have the lock")
        caught.send("requests/consume", spending(request))
        eventually(lambda: "first" in at_the_lock(False), "the replica to wait for the lock")
        freeze(frozen.process)
    eventually(lambda: at_the_lock(True) == ["first"], "the frozen replica to have the lock")

    assert once(agent, "requests/consume", **spending(request)).status == 503
    eventually(lambda: "first" not in at_the_lock(True), "PostgreSQL to end the frozen transaction")
    recovers(agent)
    assert consume(agent, request) == "granted"

    frozen.process.send_signal(signal.SIGCONT)
    late = caught.receive()
    assert late.status == 503 or late.ok["outcome"] == "already_consumed"
    recovers(on(frozen, agent))
    assert consume(on(frozen, agent), request) == "already_consumed"
    assert histories(verified(admin))[request["id"]] == SPENT


@pytest.mark.parametrize("error", [-86_400, 86_400])
def test_a_wrong_clock_grants_nothing_expired(serve, postgres, database, cleanup, error):
    right, wrong = serve(database=database), serve(database=database, **clock_off_by(error))
    admin = Person(right, "admin")
    agent = admin.agent(GRANTS | {"brief": ASK | {"consume_window_seconds": 2}})
    astray = on(wrong, agent)
    dated = parsedate_to_datetime(allow(astray).headers["Date"]).timestamp()
    assert abs(dated - time.time() - error) < 600
    # Nor does it end anything early.
    assert consume(astray, approved(astray, on(wrong, admin))) == "granted"

    job = Agent(wrong, agent.id, astray.api("credentials/issue", ttl_seconds=60)["token"])
    assert allow(job).ok["outcome"] == "granted"
    soon = datetime.now(UTC) + timedelta(seconds=2)
    key = admin.api("keys/create", agent_id=agent.id, name="brief", expires_at=soon.isoformat())["key"]
    pending, ready = ask(astray, ttl_seconds=1), approved(astray, admin, call={"tool": "brief"})
    # So that no process with the right time can expire them first.
    right.kill()
    admin.server = wrong
    time.sleep(2.1)
    assert consume(astray, ready) == "expired"
    assert once(admin, "requests/vote", **vote(pending)).status == 409
    assert allow(Agent(wrong, agent.id, key)).status == 401

    # A credential lasts at least a minute, so PostgreSQL's clock is put forward instead.
    postgres.stop()
    cleanup.callback(postgres.stop)
    postgres.start(**clock_off_by(120))
    recovers(astray)
    assert allow(job).status == 401
    verified(admin)
