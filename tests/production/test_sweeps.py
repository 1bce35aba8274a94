"""Background work gets past a bad row and a reader, and says while it cannot finish."""

import sqlite3
from contextlib import closing

import pytest

from production.calls import approved, ask, consume
from production.log import verified
from production.postgres import sql
from production.watch import METRICS, banner, total
from support.callers import Person
from support.server import eventually

DAY = 86_400
SECRET = "a-pasted-password"


def opened(server):
    return closing(sqlite3.connect(server.data / "twokey.db", isolation_level=None, timeout=60))


def run(server, statement):
    """The first column, as text."""
    if database := server.variables.get("TWOKEY_DATABASE_URL"):
        return sql(database, statement)
    with opened(server) as connection:
        return [str(row[0]) for row in connection.execute(statement)]


def spoil(server, request):
    """Makes its row unreadable, and returns what mends it."""
    where = f"WHERE id = '{request['id']}'"
    is_postgres = "TWOKEY_DATABASE_URL" in server.variables
    in_hex, literal = ("encode(packed, 'hex')", "'\\x{}'") if is_postgres else ("hex(packed)", "x'{}'")
    [packed] = run(server, f"SELECT {in_hex} FROM requests {where}")
    run(server, f"UPDATE requests SET packed = {literal.format('21' + packed)} {where}")
    return lambda: run(server, f"UPDATE requests SET packed = {literal.format(packed)} {where}")


def failing(server, task):
    return total(server, "background_failing", task=task)


def stored(server, request):
    """Its call and details, in the bytes that the database has. A text need not show in those, once compressed."""
    first = f"(SELECT seq FROM requests WHERE id = '{request['id']}')"
    found = run(server, f"SELECT hex(packed) FROM contents WHERE seq = {first} AND part IN ('call', 'details')")
    parts = [bytes.fromhex(each) for each in found]
    assert [bool(part and files_with(server, part)) for part in parts] == [True, True]
    return parts


def files_with(server, *wanted):
    """Those that hold any of these texts or bytes."""
    wanted = [each.encode() if isinstance(each, str) else each for each in wanted]
    return [file.name for file in server.data.iterdir() if any(each in file.read_bytes() for each in wanted)]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_bad_row_keeps_no_other_request_from_expiring(serve, request, store):
    server = serve(*METRICS, database=request.getfixturevalue("database") if store == "postgres" else None)
    admin = Person(server, "admin")
    agent, operator = admin.agent(), admin.person()
    assert (total(server, "background_failures_total"), total(server, "background_failing")) == (0, 0)
    bad, *_ = [ask(agent) for _ in range(3)]
    server.stop()
    mend = spoil(server, bad)
    run(server, f"UPDATE requests SET deadline = 1 WHERE id = '{bad['id']}'")
    server.start()

    for count in [1, 2]:
        ask(agent, ttl_seconds=1)
        expired = "SELECT count(*) FROM requests WHERE state = 'expired'"
        eventually(lambda: run(server, expired) == [str(count)], "the sweep to expire a request")  # noqa: B023
    eventually(lambda: total(server, "background_failures_total", task="deadlines") > 1, "failures to be counted")
    assert (failing(server, "deadlines"), total(server, "background_failing")) == (1, 1)
    assert banner(operator) == "Twokey could not expire or escalate some requests on time."
    assert all(bad["id"] in banner(admin, page) for page in ["", "agents", "audit", "settings"])
    assert consume(agent, approved(agent, admin)) == "granted"

    mend()
    eventually(lambda: failing(server, "deadlines") == 0, "the sweep to succeed")
    assert banner(admin) == ""


def test_a_bad_row_keeps_retention_from_no_other(serve, clock):
    server = serve(*METRICS, "--retention-days", "1", **clock.variables)
    admin = Person(server, "admin")
    agent = admin.agent()
    texts = [f"{SECRET}-{number}" for number in range(3)]
    requests = [
        admin.deny(ask(agent, call={"tool": "login", "arguments": {"as": text}}, summary=text)) for text in texts
    ]
    bad = requests[0]
    traces = [[text, *stored(server, request)] for text, request in zip(texts, requests, strict=True)]
    server.stop()
    mend = spoil(server, bad)
    clock.set(2 * DAY)
    server.start()

    eventually(lambda: failing(server, "retention"), "retention to fail")
    assert [bool(files_with(server, *each)) for each in traces] == [True, False, False]
    admin = Person(server, "admin")
    assert banner(admin).startswith("Retention could not erase all that is due. Cause: ")
    assert bad["id"] in banner(admin)

    mend()
    clock.set(2 * DAY + 120)
    eventually(lambda: not failing(server, "retention"), "retention to try again")
    assert (files_with(server, SECRET, *traces[0]), banner(admin)) == ([], "")
    assert [event["data"]["requests"] for event in verified(admin) if event["kind"] == "database.pruned"] == [2, 1]


def test_a_session_whose_name_is_erased_stops_neither_erasure_nor_retention(serve, clock):
    server = serve(*METRICS, "--retention-days", "1", **clock.variables)
    admin = Person(server, "admin")
    agent = admin.agent()
    for _ in range(2):
        assert admin.api("requests/erase", id=ask(agent, session=SECRET)["id"], reason="Pasted")["erased_at"]
    last = ask(agent, session=SECRET)
    parts = stored(server, last)
    clock.set(2 * DAY)
    eventually(lambda: agent.api("requests/get", id=last["id"])["erased_at"], "retention to erase it")
    eventually(lambda: not files_with(server, SECRET, *parts), "the text to leave the files")
    assert total(server, "background_failures_total", task="retention") == 0


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "killed meanwhile"])
def test_an_erasure_is_finished_once_a_reader_is_out_of_the_way(serve, restarts):
    server = serve(*METRICS)
    admin = Person(server, "admin")
    agent = admin.agent()
    for _ in range(2):
        request = ask(agent, call={"tool": "login", "arguments": {"password": SECRET}}, session=SECRET)
        parts = stored(server, request)
        with opened(server) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM contents").fetchall()
            assert admin.api("requests/erase", id=request["id"], reason="Pasted")["erased_at"]
            if restarts:
                server.kill()
                server.start()
            assert consume(agent, approved(agent, admin)) == "granted"
            assert failing(server, "journal") == 1
            assert "Erased text may still be in the database's journal" in banner(admin)
            # The reader's snapshot is from before the erasure, so the text has to be in a file yet.
            assert all(reader.execute("SELECT 1 FROM contents WHERE packed = ?", [part]).fetchall() for part in parts)
        eventually(lambda: failing(server, "journal") == 0, "the journal to be cleared")
        assert (files_with(server, SECRET, *parts), banner(admin)) == ([], "")
    verified(admin)
