"""A release's folder, and a server for the instance in it."""

import gzip
import json
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from production.postgres import psql
from production.replica import Replica, twokey
from support.callers import Caller, Json

FOLDER = Path(__file__).parent
# Links in answers start with it, and passkeys are bound to it. No test connects to it.
PUBLIC_URL = "http://localhost:7420"


def succeed(*arguments: str | Path, **variables: str) -> str:
    done = twokey(*arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def instance(folder: Path) -> Iterator[Replica]:
    """A server that has not started."""
    server = Replica(folder, ["--public-url", PUBLIC_URL], "")
    try:
        yield server
    finally:
        # A killed process would leave libfaketime's shared memory behind.
        if server.log.exists():
            with suppress(subprocess.TimeoutExpired):
                server.stop()
        server.kill()
        server.port.close()


def bearer(server: Replica, token: str) -> Caller:
    return Caller(server, Authorization=f"Bearer {token}")


def signed_in(server: Replica, username: str, password: str) -> Caller:
    person = Caller(server)
    person.api("auth/login", username=username, password=password)
    return person


def console(caller: Caller, route: str, /, **body: Any) -> Json:
    response = caller.http.post(f"{caller.server.url}/api/console/{route}", json=body)
    assert response.status_code == 200, f"{route}: {response.text}"
    return response.json()


def events_in(export: Path) -> list[Json]:
    """The lines that hold an event, with its hash and content."""
    with (gzip.open if export.suffix == ".gz" else open)(export, "rb") as lines:
        return [line for line in map(json.loads, lines) if "event" in line]


class Release:
    def __init__(self, folder: Path, version: str | None = None) -> None:
        self.folder, self.version = folder, version or folder.name
        # Secrets, and the names by which tests find stored things.
        self.facts = self.json("instance.json")

    def json(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    def offset(self, seconds_later: int = 0) -> int:
        """What to add to today's clock to be at the moment of the freeze, or this much after it."""
        return round(self.facts["frozen_at"] + seconds_later - time.time())

    def archived(self) -> "Release":
        """Its second instance, which has archived its old history."""
        return Release(self.folder / "archived", self.version)

    def checkpoint_size(self) -> int:
        return int((self.folder / "checkpoint.txt").read_bytes().splitlines()[1])

    def verify(self, *files: Path) -> str:
        """A receipt, or the files of one log, against the frozen key and checkpoint."""
        checkpoint = self.folder / "checkpoint.txt"
        return succeed("audit", "verify", *files, "--key", self.facts["verifier_key"], "--checkpoint", checkpoint)

    def copy_keys(self, folder: Path) -> None:
        shutil.copytree(self.folder / "keys", folder, dirs_exist_ok=True)

    def load_sqlite(self, file: Path) -> None:
        with closing(sqlite3.connect(file)) as database:
            database.executescript((self.folder / "sqlite.sql").read_bytes().decode())

    def load_postgres(self, url: str) -> None:
        command = [*psql(url), "--single-transaction", "--file", self.folder / "postgres.sql"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr


def releases(since: str = "0") -> list[Release]:
    def numbers(version: str) -> list[int]:
        return [int(number) for number in version.split(".")]

    found = [Release(folder) for folder in sorted(FOLDER.glob("[0-9]*")) if numbers(folder.name) >= numbers(since)]
    assert found, f"{FOLDER} holds no release since {since}"
    return found
