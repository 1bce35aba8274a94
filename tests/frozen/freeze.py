"""Writes a release's folder from the binary in TWOKEY_TEST_BINARY. README.md has the command."""

import argparse
import gzip
import json
import math
import re
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from frozen import answers, command_line, openapi, sdk, settings
from frozen.archive_story import ArchiveStory
from frozen.release import FOLDER, PUBLIC_URL, instance, succeed
from frozen.story import Stage, Story
from production.postgres import Postgres, program
from support.model import Model
from support.receivers import Webhook


def lines(value: Any, depth: int) -> str:
    """JSON with a line for each member, down to this depth."""
    if depth == 0 or not value or not isinstance(value, dict | list):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, list):
        return "[\n" + ",\n".join(lines(each, depth - 1) for each in value) + "\n]"
    return "{\n" + ",\n".join(f"{json.dumps(name)}:{lines(each, depth - 1)}" for name, each in value.items()) + "\n}"


def write(file: Path, value: Any, depth: int) -> None:
    file.write_text(lines(value, depth) + "\n")


def dump_sqlite(file: Path) -> str:
    """Unlike `iterdump`, it keeps the order in which the tables were made, which `twokey migrate` goes by."""
    with closing(sqlite3.connect(file)) as database, closing(sqlite3.connect(":memory:")) as copy:
        schema = database.execute("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY rowid")
        statements, tables = [], []
        for kind, name, definition in schema.fetchall():
            statements.append(definition)
            if kind == "table":
                tables.append(name)
                columns = database.execute("SELECT name FROM pragma_table_info(?)", [name]).fetchall()
                rows = database.execute(f"SELECT {', '.join(f'quote({column})' for [column] in columns)} FROM {name}")
                statements += (f"INSERT INTO {name} VALUES({','.join(row)})" for row in rows)
        text = "".join(f"{statement};\n" for statement in ["BEGIN", *statements, "COMMIT"])
        copy.executescript(text)
        for table in tables:
            stored, copied = (set(each.execute(f"SELECT * FROM {table}")) for each in (database, copy))
            assert stored == copied, f"the table {table} does not survive as text"
    return text


def empty_tables(dump: Path) -> set[str]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(dump.read_bytes().decode())
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name for [name] in tables if not database.execute(f"SELECT 1 FROM {name}").fetchone()}


def dump_postgres(data: Path) -> str:
    with closing(Postgres()) as postgres:
        postgres.start()
        url = postgres.database()
        succeed("migrate", "--to", url, "--data", data)
        text = subprocess.check_output([program("pg_dump"), "--no-owner", "--no-privileges", url]).decode()
    # Left out: blank lines, and all that depends on PostgreSQL's version.
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|SET (?!client_encoding).*|)\n", "", text)


def saved_by_hook_install(key: str, home: Path) -> Path:
    folders = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR"], str(home))
    succeed("hook", "install", "claude-code", TWOKEY_URL=PUBLIC_URL, TWOKEY_KEY=key, TWOKEY_DOMAIN="shop", **folders)
    [saved] = home.rglob("*.toml")
    return saved


def save_stopped(story: Stage, out: Path) -> None:
    data = story.server.data
    (out / "keys").mkdir()
    for key in data.glob("*.key"):
        shutil.copyfile(key, out / "keys" / key.name)
    (out / "sqlite.sql").write_bytes(dump_sqlite(data / "twokey.db").encode())
    (out / "postgres.sql").write_bytes(dump_postgres(data).encode())
    requests = {name: request["id"] for name, request in story.requests.items()}
    write(out / "instance.json", story.facts | {"requests": requests, "frozen_at": math.ceil(time.time()) + 1}, 2)


def freeze_instance(out: Path, scratch: Path) -> None:
    with ExitStack() as stack:
        model, hook = stack.enter_context(closing(Model())), stack.enter_context(closing(Webhook()))
        story = Story(scratch, stack.enter_context(instance(scratch)), model, hook)
        story.tell()
        admin, server, facts = story.admin, story.server, story.facts
        client = {"TWOKEY_URL": server.url, "TWOKEY_TOKEN": facts["bearers"]["token"]}
        requests = {name: request["id"] for name, request in story.requests.items()}

        succeed("export", "--out", out / "policy.toml", **client)
        (out / "checkpoint.txt").write_text(succeed("audit", "checkpoint", **client))
        write(out / "receipt.json", admin.api("requests/receipt", id=requests["executed"]), 2)
        succeed("audit", "export", "--out", out / "log.jsonl", **client)
        write(out / "openapi.json", openapi.snapshot(admin.http.get(f"{server.url}/openapi.json").json()), 3)
        replays = {name: admin.api("requests/replay", id=each) for name, each in requests.items()}
        facts["verdicts"] = {name: answers.verdicts(replay) for name, replay in replays.items()}
        assert admin.api("audit/checkpoint")["size"] < 450, "the tests list the whole log in one page of 500"
        facts["columns"] = answers.columns(admin)
        facts["verifier_key"] = admin.api("audit/checkpoint")["verifier_key"]
        # Before the answers, since these requests count as uses of their grant.
        story.hold_reviews()
        write(out / "answers.json", answers.record(admin, requests, facts["batches"]), 1)
        story.stop()

    shutil.copyfile(saved_by_hook_install(facts["bearers"]["clerk"], scratch / "home"), out / "hook.toml")
    save_stopped(story, out)


def freeze_archived_instance(out: Path, scratch: Path) -> None:
    out.mkdir()
    with instance(scratch) as server:
        story = ArchiveStory(scratch, server)
        story.tell()
        (out / "checkpoint.txt").write_text(story.early_checkpoint)
        succeed("audit", "export", "--out", out / "log.jsonl", **story.client)
        write(out / "answers.json", story.answers(), 1)
        story.stop()
    (out / "archive").mkdir()
    for file in (server.data / "archive").iterdir():
        shutil.copyfile(file, out / "archive" / file.name)
    save_stopped(story, out)


def freeze_settings(out: Path, scratch: Path) -> None:
    file = FOLDER / "settings.toml"
    missing = settings.unset(file, scratch)
    assert not missing, f"add these to {file}: {missing}"
    shutil.copyfile(file, out / "settings.toml")
    write(out / "settings.json", settings.in_effect(file, scratch), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="write it again; only until the release is published")
    replaces = parser.parse_args().replace
    target = FOLDER / succeed("--version").split()[1]
    if target.exists() and not replaces:
        parser.error(f"{target} exists, and a published release's folder never changes")
    with tempfile.TemporaryDirectory() as temporary:
        folders = [Path(temporary, name) for name in ["out", "settings", "instance", "archived"]]
        out, for_settings, for_instance, for_archived = folders
        for folder in folders:
            folder.mkdir()
        freeze_settings(out, for_settings)
        freeze_instance(out, for_instance)
        freeze_archived_instance(out / "archived", for_archived)
        empty = set.intersection(*map(empty_tables, out.rglob("sqlite.sql")))
        assert not empty, f"both stories leave these tables empty: {sorted(empty)}"
        write(out / "command_line.json", command_line.snapshot(), 3)
        write(out / "sdk.json", sdk.snapshot(), 1)
        for file in (each for each in out.rglob("*") if each.is_file()):
            content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            for path in [temporary, str(FOLDER.parents[1] / "tests")]:
                assert path.encode() not in content, f"{file.name} holds the path {path}"
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(out, target, copy_function=shutil.copyfile)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
