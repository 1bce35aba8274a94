"""`twokey migrate`."""

import json
import sqlite3
from contextlib import closing

from production.calls import approved, ask, consume
from production.length import times
from production.log import verified
from production.postgres import sql
from production.replica import twokey
from support.callers import Agent, Person
from support.channels import Desk
from support.receivers import Webhook

ODD = "nul \0, \u202ebidi, ñ, 漢字, 🔑, ' and \\"


def migrate(server, database):
    return twokey("migrate", "--to", database, "--data", server.data)


def test_everything_survives(serve, database, connect, cleanup, tmp_path):
    server = serve()
    admin = Person(server, "admin")
    operator, desk = admin.person(), Desk(server, admin)
    agent = desk.agent
    job = Agent(server, agent.id, agent.api("credentials/issue")["token"])
    pending = ask(agent, call={"tool": "refund", "arguments": {ODD: ODD}}, summary=ODD, session="chat")
    ready, spent, erased = (approved(agent, operator) for _ in range(3))
    assert consume(agent, spent) == "granted"
    admin.deny(ask(agent), ODD)
    admin.api("requests/erase", id=erased["id"], reason="Pasted by mistake")
    agent.api("sessions/signal", session="other", turn="1", kind="prompt_injection", severity="medium")
    # More rows than one statement copies.
    wire = connect(server, agent)
    for number in range(times(300, 5000)):
        assert wire.post("requests/create", call={"tool": "lookup", "arguments": {"n": number}}, consume=True).ok
    hook = desk.connect(Webhook())
    cleanup.callback(hook.close)

    def all_that_shows():
        return [
            [(user["id"], user["roles"]) for user in admin.api("users/list")["items"]],
            [channel["id"] for channel in admin.api("channels/list")["items"]],
            admin.api("grants/list", agent_id=agent.id),
            [agent.api("sessions/get", session=name) for name in ["chat", "other"]],
            agent.requests("denied"),
            [admin.api("requests/get", id=each["id"]) for each in [pending, ready, spent, erased]],
        ]

    before, events = all_that_shows(), verified(admin)
    checkpoint = tmp_path / "checkpoint.json"
    checkpoint.write_text(json.dumps(admin.api("audit/checkpoint")))
    assert server.stop() == 0
    with closing(sqlite3.connect(server.data / "twokey.db")) as source:
        tables = [name for [name] in source.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        counts = [f"SELECT count(*) FROM {table}" for table in tables if "sql" not in table and table != "events"]
        rows = [str(source.execute(count).fetchone()[0]) for count in counts]
    moved = migrate(server, database)
    assert moved.returncode == 0, moved.stderr
    assert [sql(database, count)[0] for count in counts] == rows
    server.options += ["--database-url", database]
    server.start()

    assert all_that_shows() == before
    assert agent.api("requests/get", id=pending["id"])["call"]["arguments"] == {ODD: ODD}
    operator.approve(pending)
    outcomes = [consume(job, each) for each in [pending, ready, spent, erased]]
    assert outcomes == ["granted", "granted", "already_consumed", "cancelled"]
    later = desk.ask()
    assert hook.notices(1)[0]["request_id"] == later["id"]
    after = verified(Person(server, "admin"), "--checkpoint", checkpoint)
    assert after[: len(events)] == events
    assert [event["kind"] for event in after].count("database.moved") == 1


def test_a_running_server_and_a_used_target_are_refused(serve, postgres, database):
    server = serve()
    admin = Person(server, "admin")
    agent = admin.agent()
    request = approved(agent, admin)
    running = migrate(server, database)
    assert (running.returncode, "Stop Twokey first" in running.stderr) == (1, True), running.stderr

    server.stop()
    used = postgres.database()
    serve(database=used).stop()
    for target, reason in [(used, "has been used by Twokey already"), ("sqlite://other.db", "must be a postgres://")]:
        refused = migrate(server, target)
        assert (refused.returncode, reason in refused.stderr) == (1, True), refused.stderr
    assert sql(used, "SELECT count(*) FROM requests") == ["0"]
    server.start()
    assert consume(agent, request) == "granted"


def test_the_old_file_starts_only_after_a_restore(serve, postgres, database):
    server = serve()
    admin = Person(server, "admin")
    agent = admin.agent()
    request = approved(agent, admin)
    server.stop()
    assert migrate(server, database).returncode == 0
    assert "has been moved to PostgreSQL" in server.refusal()
    assert "has been moved to PostgreSQL" in migrate(server, postgres.database()).stderr

    restored = twokey("restore", "--data", server.data)
    assert restored.returncode == 0, restored.stderr
    server.start()
    admin = Person(server, "admin")
    assert admin.api("requests/get", id=request["id"])["reason_code"] == "database_restored"
    verified(admin)
