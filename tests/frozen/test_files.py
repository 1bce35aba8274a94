"""The files that a release wrote or read are still understood."""

import json
import subprocess
from contextlib import closing

import pytest

from frozen import answers, settings
from frozen.opened import Opened
from frozen.release import PUBLIC_URL, events_in, instance, succeed
from production.postgres import Postgres
from support.clock import clock_off_by
from support.server import binary, environment


@pytest.mark.parametrize(("name", "text"), [("log.jsonl", b"Not this one"), ("receipt.json", b"T-1")])
def test_it_verifies_offline_unless_it_is_altered(release, tmp_path, name, text):
    original = (release.folder / name).read_bytes()
    assert release.verify(release.folder / name).startswith("Verified")
    (tmp_path / name).write_bytes(original.replace(text, b"Other"))
    with pytest.raises(AssertionError, match="does not verify"):
        release.verify(tmp_path / name)


def test_the_settings_file_means_what_it_meant(release, tmp_path):
    now = settings.in_effect(release.folder / "settings.toml", tmp_path)
    # The log gives the binary's version beside the settings.
    then = release.json("settings.json") | {"version": succeed("--version").split()[1]}
    assert list(answers.differences(then, now, "settings")) == []


@pytest.fixture
def stopped(tmp_path):
    with instance(tmp_path) as server:
        yield server


def test_an_installed_hook_still_asks(release, stopped, tmp_path):
    release.copy_keys(stopped.data)
    release.load_sqlite(stopped.data / "twokey.db")
    opened = Opened(release, stopped, clock_off_by(release.offset()))
    saved = tmp_path / "hook.toml"
    saved.write_text((release.folder / "hook.toml").read_text().replace(PUBLIC_URL, stopped.url))
    event = {"hook_event_name": "PreToolUse", "session_id": "later", "tool_name": "Ungranted", "tool_input": {}}
    command = [binary(), "hook", "claude-code", "--timeout", "60", "--connection", saved]
    subprocess.run(command, input=json.dumps(event).encode(), env=environment(HOME=str(tmp_path)), timeout=90)
    [asked] = opened.agent.api("requests/list", tool="Ungranted")["items"]
    assert asked["reason_code"] == "tool_not_granted"


def test_a_backup_is_restored(release, stopped, tmp_path):
    """A backup is the SQLite database as one file, and the key files in a folder."""
    backup, clock = tmp_path / "backup.db", clock_off_by(release.offset())
    release.load_sqlite(backup)
    succeed("restore", backup, "--keys", release.folder / "keys", "--data", stopped.data, **clock)
    opened = Opened(release, stopped, clock)
    assert opened.request("authorized")["reason_code"] == "database_restored"
    assert opened.consume("consumed") == "already_consumed"
    frozen = events_in(release.folder / "log.jsonl")
    assert opened.verified_log()[: len(frozen)] == frozen


def test_the_sqlite_database_moves_to_postgresql(release, stopped):
    release.copy_keys(stopped.data)
    release.load_sqlite(stopped.data / "twokey.db")
    with closing(Postgres()) as cluster:
        clock = clock_off_by(release.offset())
        cluster.start(**clock)
        url = cluster.database()
        succeed("migrate", "--to", url, "--data", stopped.data, **clock)
        stopped.options += ["--database-url", url]
        opened = Opened(release, stopped, clock)
        assert [opened.consume("authorized"), opened.consume("consumed")] == ["granted", "already_consumed"]
        frozen = events_in(release.folder / "log.jsonl")
        assert opened.verified_log()[: len(frozen)] == frozen
