"""A large database of 0.1.0 is upgraded whole, however often that is cut off.

TWOKEY_TEST_UPGRADE_REQUESTS sets its size. Run pytest with `-rP` to see the times.
"""

import json
import mmap
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from frozen import answers
from frozen.release import PUBLIC_URL, bearer, succeed
from production.grown import FIRST_MILLISECOND, RELEASE, SECRET, Postgresql, Sqlite, grow, iso
from production.kill import cut_off
from production.length import times
from support.callers import Caller
from support.clock import Clock
from support.server import binary, environment, eventually

REQUESTS = int(os.environ.get("TWOKEY_TEST_UPGRADE_REQUESTS") or times(5000, 100_000))
# It only ends a test that would hang.
PATIENCE = 120 + REQUESTS // 100

BEGUN, PROGRESS, RUNNING = "safe to stop and start again", r"upgrading the database: (\d+)%", "Twokey is running at"
FILTERS = [
    {"agent_id": "01a2b431-93ae-71bd-8edc-cf2f1cc505df"},
    {"tool": "ledger.drop"},
    {"tool": "wire", "state": "executed"},
    {"state": "denied"},
    {"kind": "request.voted"},
    {"kind": "request.claimed"},
]


@pytest.fixture
def clock(cleanup):
    """At the freeze, in a folder that PostgreSQL's user can read."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="twokey-clock.", dir="/tmp")))
    folder.chmod(0o755)
    clock = Clock(folder)
    # Once a second is enough. Reading the file at each use would slow the upgrade.
    del clock.variables["FAKETIME_NO_CACHE"]
    clock.variables["FAKETIME_CACHE_DURATION"] = "0"
    clock.set(RELEASE.offset())
    return clock


@pytest.fixture
def old_postgres(postgres, clock, cleanup):
    postgres.stop()
    postgres.start(**clock.variables)
    cleanup.callback(postgres.stop)
    return Postgresql(postgres.database())


@pytest.fixture
def upgrader(prepare, clock):
    """Makes a process with the frozen keys, which has not started."""

    def upgrader(*options):
        server = prepare("--public-url", PUBLIC_URL, *options, config="", **clock.variables)
        # It would make an empty database look like a working one.
        del server.variables["TWOKEY_ADMIN_PASSWORD"]
        RELEASE.copy_keys(server.data)
        return server

    return upgrader


def wait(server, clock, is_there):
    """Until its log satisfies this. The clock is held at the freeze, so that nothing stored lapses meanwhile."""
    limit = time.monotonic() + PATIENCE
    while not is_there(log := server.log.read_text()):
        assert server.process.poll() is None, log
        assert time.monotonic() < limit, log
        clock.set(RELEASE.offset())
        time.sleep(0.01)


def past(percent):
    return lambda log: RUNNING in log or any(int(shown) >= percent for shown in re.findall(PROGRESS, log))


def is_half_moved(database):
    has_rows = "SELECT count(*) FROM (SELECT 1 FROM {} LIMIT 1) AS first"
    tables = ["events", "old_events"]
    return "old_events" in database.tables() and all(database.column(has_rows.format(each)) == ["1"] for each in tables)


def upgrade_in_pieces(server, database, clock, chance):
    """Leaves it running."""
    ends = [(lambda log: BEGUN in log, signal.SIGKILL), (past(0), signal.SIGKILL), (past(0), signal.SIGTERM)]
    # A short upgrade has only four steps, so these come last: they may find it finished.
    ends += [(past(percent), signal.SIGKILL) for percent in sorted(chance.choices(range(101), k=times(1, 8)))]
    seconds, shown, half_moved = 0.0, [], set()
    for is_there, how in [*ends, (lambda log: RUNNING in log, None)]:
        clock.set(RELEASE.offset())
        started = time.monotonic()
        server.launch()
        wait(server, clock, is_there)
        if how:
            time.sleep(chance.uniform(0, 0.05))
            signalled = time.monotonic()
            cut_off(server.process, how)
            assert time.monotonic() - signalled < 10
        seconds += time.monotonic() - started
        shown += map(int, re.findall(PROGRESS, server.log.read_text()))
        if is_half_moved(database):
            half_moved.add(how)

    print(f"The upgrade took {seconds:.1f} s, in {len(ends) + 1} starts.")
    assert half_moved == {signal.SIGKILL, signal.SIGTERM}
    assert shown == sorted(shown)
    assert 0 <= shown[0] < shown[-1] <= 100


def every(caller, operation, **filters):
    cursor = None
    while True:
        page = caller.api(operation, **filters, limit=500, cursor=cursor)
        yield from page["items"]
        if not (cursor := page["next_cursor"]):
            return


def check_frozen_answers(server):
    admin = Caller(server, Cookie="; ".join(f"{name}={value}" for name, value in RELEASE.facts["cookies"].items()))
    frozen_ids, changed = set(RELEASE.facts["requests"].values()), []
    for each in RELEASE.json("answers.json"):
        operation, body = each["operation"], each["body"]
        if operation == "audit/list":
            items = every(admin, operation, **body, until=iso(FIRST_MILLISECOND))
            if "exceptions" in body:
                # 0.1.0 had no such exception.
                items = (item for item in items if item["exception"] != "access_change")
            answer = {"items": list(items), "next_cursor": None}
        elif operation == "requests/list":
            items = (item for item in every(admin, operation, **body) if item["id"] in frozen_ids)
            answer = {"items": list(items), "next_cursor": None}
        else:
            answer = admin.api(operation, **body)
        changed += answers.differences(each["answer"], answer, f"{operation} {json.dumps(body)}")
    assert not changed, "\n".join(changed)


def check_copies(reader, grown, checkpoints, folder):
    for index, copy in enumerate(grown.samples):
        request = reader.api("requests/get", id=copy.id)
        assert [request[name] for name in ["call", "request_hash", "state"]] == [
            copy.call,
            copy.request_hash,
            copy.state,
        ]
        size = sorted(checkpoints)[index % len(checkpoints)]
        receipt, file = reader.api("requests/receipt", id=copy.id, since=size), folder / "receipt.json"
        assert (receipt["call"], [each["event"]["seq"] for each in receipt["events"]]) == (copy.call, [*copy.events])
        file.write_text(json.dumps(receipt))
        succeed("audit", "verify", file, "--key", RELEASE.facts["verifier_key"], "--checkpoint", checkpoints[size])


def check_search(reader, grown):
    def found(text):
        return {entry["event"]["request"]["id"] for entry in every(reader, "audit/list", search=text)}

    first, last = grown.samples[0], grown.samples[-1]
    # 0.1.0 searched only the summary of a request that had one.
    assert SECRET in first.summary
    assert [found(first.reference), found("nightly job 0:"), found(last.reference)] == [{first.id}] * 2 + [{last.id}]
    assert found(SECRET) == found(f"PGPASSWORD={SECRET[:1]}") == set()


def check_export(server, checkpoints, folder):
    def run(*arguments):
        client = environment(TWOKEY_URL=server.url, TWOKEY_TOKEN=RELEASE.facts["bearers"]["token"])
        done = subprocess.run([binary(), "audit", *arguments], env=client, capture_output=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr

    file = folder / "log.jsonl"
    run("export", "--out", file)
    for checkpoint in checkpoints:
        run("verify", file, "--key", RELEASE.facts["verifier_key"], "--checkpoint", checkpoint)
    file.unlink()


def files_with(folder, text):
    def holds(file):
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return mapped.find(text.encode()) >= 0

    return [file.name for file in folder.iterdir() if file.stat().st_size and holds(file)]


def counts(database, grown):
    """Erased content, which has no salt, needs no row."""
    tables = ["events WHERE", "requests WHERE", "contents WHERE length(salt) > 0 AND"]
    return [database.column(f"SELECT count(*) FROM {table} seq <= {grown.events}") for table in tables]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_an_upgrade_that_is_cut_off_goes_on_and_loses_nothing(store, request, upgrader, clock, chance, tmp_path):
    if store == "sqlite":
        server = upgrader()
        database = Sqlite(server.data / "twokey.db")
    else:
        database = request.getfixturevalue("old_postgres")
        server = upgrader("--database-url", database.url)
    started = time.monotonic()
    grown = grow(database, REQUESTS, chance)
    print(f"Adding {REQUESTS} requests, for {grown.events} events, took {time.monotonic() - started:.1f} s.")
    checkpoints = {153: RELEASE.folder / "checkpoint.txt"}
    for size, note in grown.checkpoints.items():
        checkpoints[size] = tmp_path / f"checkpoint-{size}.txt"
        checkpoints[size].write_bytes(note.encode())
    conditions = [" AND ".join(f"{name} = '{value}'" for name, value in each.items()) for each in FILTERS]
    matches = [database.column(f"SELECT seq FROM events WHERE {each} ORDER BY seq DESC") for each in conditions]
    assert all(matches)
    rows = counts(database, grown)
    assert files_with(server.data, SECRET.lower()) == ["twokey.db"] * (store == "sqlite")

    upgrade_in_pieces(server, database, clock, chance)

    reader = bearer(server, RELEASE.facts["bearers"]["token"])
    reviewing = RELEASE.facts["requests"]["reviewing"]
    eventually(lambda: reader.api("requests/get", id=reviewing)["review"]["finished_at"], "the review to end")
    check_frozen_answers(server)
    assert [table for table in database.tables() if table.startswith("old_")] == []
    assert counts(database, grown) == rows
    check_copies(reader, grown, checkpoints, tmp_path)
    for filters, expected in zip(FILTERS, matches, strict=True):
        listed = [str(entry["seq"]) for entry in every(reader, "audit/list", **filters) if entry["seq"] <= grown.events]
        assert listed == expected, filters
    check_search(reader, grown)
    check_export(server, [checkpoints[min(checkpoints)], checkpoints[grown.events]], tmp_path)
    assert files_with(server.data, SECRET.lower()) == []


def test_two_replicas_that_start_at_once_both_come_up(old_postgres, upgrader, clock, chance, tmp_path):
    # Two steps of the upgrade, at the short length.
    grown = grow(old_postgres, times(1500, 20_000), chance)
    rows = counts(old_postgres, grown)
    replicas = [upgrader("--database-url", old_postgres.url) for _ in range(2)]
    for replica in replicas:
        replica.launch()
    for replica in replicas:
        wait(replica, clock, lambda log: RUNNING in log)

    assert sorted(BEGUN in replica.log.read_text() for replica in replicas) == [False, True]
    assert counts(old_postgres, grown) == rows
    for replica in replicas:
        reader = bearer(replica, RELEASE.facts["bearers"]["token"])
        for copy in grown.samples:
            assert reader.api("requests/get", id=copy.id)["call"] == copy.call
