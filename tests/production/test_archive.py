"""Archiving loses nothing: under load, when it is cut off, and when the database is moved afterwards."""

import gzip
import json
import re
import stat
import subprocess
import threading
import time

import pytest

from production.calls import approved, ask, consume
from production.grown import Sqlite
from production.length import times
from production.log import export
from production.postgres import sql
from production.replica import twokey
from production.wire import Wire
from support.callers import ASK, FREE, Person
from support.clock import clock_off_by
from support.server import binary, environment, eventually

DAY = 86_400
# More than two transactions take out.
CALLS = times(220, 5000)
OTHER_KEY = "a signing key that this server has never seen"
VICTIMS = [("sqlite", "server"), ("postgres", "command"), ("sqlite", "command"), ("postgres", "server")]
STORES = pytest.mark.parametrize("store", ["sqlite", "postgres"])


def free_call(wire, number):
    call = {"tool": "lookup", "arguments": {"number": number}}
    request = wire.post("requests/create", call=call, consume=True).ok
    assert wire.post("requests/complete", id=request["id"], status="executed").ok
    return request["id"]


def events_in(file):
    """Each with its hash and content, by `seq`."""
    with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as lines:
        return {line["event"]["seq"]: line for line in map(json.loads, lines) if "event" in line}


class Aged:
    """A stopped server whose history is three days old. One request of it is still open."""

    def __init__(self, server, calls):
        self.server, self.folder = server, server.data / "archive"
        self.database = server.variables.get("TWOKEY_DATABASE_URL")
        self.place = ["--archive-dir", self.folder] if self.database else []
        admin = Person(server, "admin")
        self.agent = admin.agent({"*": ASK, "lookup": FREE})
        self.open = ask(self.agent, ttl_seconds=6 * DAY)
        wire = Wire(server.url, self.agent)
        self.settled = [free_call(wire, number) for number in range(calls)]
        wire.close()
        self.checkpoint = server.log.with_name("checkpoint.json")
        self.checkpoint.write_text(json.dumps(admin.api("audit/checkpoint")))
        self.events = events_in(export(admin)[0])
        assert server.stop() == 0
        for name in clock_off_by(0):
            del server.variables[name]

    def launch_command(self):
        command = [binary(), "archive", "--days", "1", "--data", self.server.data, *self.place]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=environment(**self.server.variables), text=True, **pipes)

    def archive(self):
        return left_by(self.launch_command())

    def files(self, pattern="twokey-*.jsonl.gz"):
        return sorted(self.folder.glob(pattern))

    def count(self, query):
        if self.database:
            return int(sql(self.database, query)[0])
        return int(Sqlite(self.server.data / "twokey.db").column(query)[0])

    def remaining(self):
        """Of the old, settled requests."""
        return self.count(f"SELECT count(*) FROM requests WHERE tool = 'lookup' AND seq <= {max(self.events)}")

    def check(self):
        """At the running server. Returns the events of the archive and of an export."""
        admin = Person(self.server, "admin")
        file, key = export(admin)
        done = twokey("audit", "verify", self.folder, file, "--key", key, "--checkpoint", self.checkpoint)
        assert done.returncode == 0, done.stderr
        assert twokey("audit", "verify", file, "--key", key).returncode == 1
        lines = {seq: line for each in [*self.files(), file] for seq, line in events_in(each).items()}
        assert {seq: lines[seq] for seq in self.events} == self.events

        assert self.remaining() == 0
        with pytest.raises(AssertionError, match="not_found"):
            admin.api("requests/get", id=self.settled[0])
        assert admin.api("requests/get", id=self.open["id"])["call"] == self.open["call"]
        events = [line["event"] for line in lines.values()]
        logged = [event["data"]["file"] for event in events if event["kind"] == "database.archived"]
        assert logged == [each.name for each in self.files()]
        return events


def left_by(command):
    """How many requests it says that it took out."""
    out, err = command.communicate(timeout=300)
    assert command.returncode == 0, err
    return int(re.findall(r"Requests that left the database: (\d+)", out)[0])


@pytest.fixture
def age(request, serve, cleanup):
    def age(store, *options, calls=CALLS):
        past = clock_off_by(-3 * DAY)
        if store == "sqlite":
            return Aged(serve(*options, **past), calls)
        postgres = request.getfixturevalue("postgres")
        cleanup.callback(postgres.stop)
        postgres.stop()
        postgres.start(**past)
        aged = Aged(serve(*options, database=postgres.database(), **past), calls)
        postgres.stop()
        postgres.start()
        return aged

    return age


@STORES
def test_two_commands_archive_at_once_beside_a_server_under_load(age, store, connect, background, cleanup):
    aged = age(store)
    aged.server.start()
    stop, answered = threading.Event(), []
    cleanup.callback(stop.set)

    def load(wire):
        while not stop.wait(0.02):
            answered.append(free_call(wire, len(answered)))

    runs = [background(load, connect(aged.server, aged.agent)) for _ in range(2)]
    before = eventually(lambda: len(answered), "the load to start")
    commands = [aged.launch_command() for _ in range(2)]
    for command in commands:
        cleanup.callback(command.kill)
    assert sum(map(left_by, commands)) == CALLS
    assert len(answered) > before
    stop.set()
    for run in runs:
        run.result(90)

    completed = [event["request"]["id"] for event in aged.check() if event["kind"] == "request.completed"]
    assert sorted(completed) == sorted(aged.settled + answered)
    assert aged.count("SELECT count(*) FROM requests WHERE state = 'executed'") == len(answered)
    [file] = aged.folder.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in [aged.folder, file]] == [0o700, 0o600]
    Person(aged.server, "admin").approve(aged.open)
    assert [consume(aged.agent, aged.open) for _ in range(2)] == ["granted", "already_consumed"]


@pytest.mark.parametrize(("store", "victim"), VICTIMS[: times(2, 4)])
def test_archiving_that_is_killed_is_finished_by_the_next(age, store, victim, chance, cleanup):
    aged = age(store)
    server = aged.server
    server.options += ["--archive-days", "1", *aged.place] * (victim == "server")

    def launch():
        if victim == "server":
            server.launch()
            return server.process
        return cleanup.enter_context(aged.launch_command())

    def unfinished():
        return aged.files(".twokey-unfinished-*")

    def kill_once(is_there):
        process, limit = launch(), time.monotonic() + 120
        try:
            while not is_there() and process.poll() is None:
                assert time.monotonic() < limit
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.01))
        finally:
            process.kill()
        assert process.wait() in (-9, 0)

    kill_once(unfinished)
    assert (len(unfinished()), aged.files(), aged.remaining()) == (1, [], CALLS)
    assert stat.S_IMODE(unfinished()[0].stat().st_mode) == 0o600
    kill_once(aged.files)
    for at_most in sorted(chance.choices(range(CALLS // 2 + 10, CALLS), k=times(1, 10)), reverse=True):
        kill_once(lambda at_most=at_most: aged.remaining() <= at_most)
    print(f"After the kills, {aged.remaining()} of {CALLS} requests were still to leave.")

    if victim == "command":
        assert aged.remaining() == aged.archive()
    server.start()
    eventually(lambda: aged.remaining() == 0, "the requests to leave")
    aged.check()


@STORES
def test_the_command_takes_only_the_servers_key_and_keeps_to_its_retention(age, store):
    aged = age(store, "--retention-days", "2", calls=2)
    server = aged.server

    def refusal(days, **variables):
        done = twokey("archive", "--days", days, "--data", server.data, *aged.place, **variables)
        assert done.returncode == 1, done.stdout
        return done.stderr

    assert "Archive after 2 days or more" in refusal("1", **server.variables)
    assert "not the signing key" in refusal("2", **server.variables | {"TWOKEY_SIGNING_KEY": OTHER_KEY})
    key = server.data / "signing.key"
    key.unlink(missing_ok=store == "postgres")
    keyless = {name: value for name, value in server.variables.items() if name != "TWOKEY_SIGNING_KEY"}
    assert "found no signing.key" in refusal("2", **keyless)
    assert (key.exists(), aged.folder.exists(), aged.remaining()) == (False, False, 2)


def test_a_server_refuses_to_archive_sooner_than_retention_erases(prepare):
    assert "Archive after 30 days or more" in prepare("--retention-days", "30", "--archive-days", "29").refusal()


def test_with_postgres_the_folder_must_be_named(prepare, database):
    server = prepare("--archive-days", "1", database=database)
    assert "--archive-dir" in server.refusal()
    done = twokey("archive", "--days", "1", "--data", server.data, **server.variables)
    assert (done.returncode, "--archive-dir" in done.stderr) == (1, True), done.stderr


def test_the_file_shrinks_and_still_verifies_once_restored_and_moved(age, database, tmp_path):
    aged = age("sqlite")
    server, backup = aged.server, tmp_path / "backup.db"

    def size():
        return sum(file.stat().st_size for file in server.data.glob("twokey.db*"))

    def succeed(*arguments):
        done = twokey(*arguments, "--data", server.data)
        assert done.returncode == 0, done.stderr

    before = size()
    assert aged.archive() == CALLS
    assert before - size() > CALLS * 1000

    succeed("backup", backup)
    succeed("restore", backup)
    server.start()
    assert [event["kind"] for event in aged.check()].count("database.restored") == 1
    assert server.stop() == 0

    succeed("migrate", "--to", database)
    server.options += ["--database-url", database]
    aged.database = database
    server.start()
    admin = Person(server, "admin")
    request = approved(aged.agent, admin)
    assert [event["kind"] for event in aged.check()].count("database.moved") == 1
    # Its proof of growth runs through events that have left.
    receipt, saved = tmp_path / "receipt.json", json.loads(aged.checkpoint.read_text())
    receipt.write_text(json.dumps(admin.api("requests/receipt", id=request["id"], since=saved["size"])))
    done = twokey("audit", "verify", receipt, "--key", saved["verifier_key"], "--checkpoint", aged.checkpoint)
    assert done.returncode == 0, done.stderr
