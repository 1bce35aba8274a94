"""Makes small free calls on SQLite, and prints the bytes that each takes in the database and in the archive.

    TWOKEY_TEST_BINARY=target/release/twokey python benches/disk.py [--calls N]

It needs libfaketime. Sizes are what the calls add to an instance that has only its agents.
"""

import argparse
import shutil
import sqlite3
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from production.wire import Wire
from support.callers import FREE, Agent, Person
from support.clock import clock_off_by
from support.server import Server

AGENTS = 4
CALLS_PER_TURN = 10
DAY = 86_400
LIMITS = "[limits]\nrequests_per_second_per_agent = 1000000\n"


def make_calls(agent: Agent, count: int, in_session: bool) -> None:
    session = str(uuid.uuid4())
    with closing(Wire(agent.server.url, agent)) as wire:
        for number in range(count):
            # 50 bytes as JSON.
            body = {"call": {"tool": "lookup", "arguments": {"id": uuid.uuid4().hex[:11]}}, "consume": True}
            if in_session:
                turn = str(number // CALLS_PER_TURN)
                body |= {"session": session, "turn": turn, "idempotency_key": str(uuid.uuid4())}
            request = wire.post("requests/create", **body).ok
            assert wire.post("requests/complete", id=request["id"], status="executed").ok


def stop(server: Server) -> int:
    """Returns the size of its database."""
    assert server.stop() == 0, server.log.read_text()
    return sum(file.stat().st_size for file in server.data.glob("twokey.db*"))


def run_until(server: Server, days_later: int, query: str) -> int:
    """Until the query counts no rows. Returns the size of its database."""
    server.variables |= clock_off_by(days_later * DAY)
    server.start()
    limit = time.monotonic() + 3600
    while time.monotonic() < limit:
        with closing(sqlite3.connect(server.data / "twokey.db", timeout=60)) as database:
            if not database.execute(query).fetchone()[0]:
                break
        time.sleep(0.2)
    else:
        sys.exit(f"The server did not finish:\n{server.log.read_text()}")
    return stop(server)


def archived(source: Server, folder: Path, with_retention: bool) -> tuple[int, int]:
    """Archives a copy of its data. Returns the sizes of the database and of the archive."""
    folder.mkdir()
    server = Server(folder)
    shutil.copytree(source.data, server.data)
    try:
        if with_retention:
            # An erasure is an event, so a request leaves only days after it.
            server.variables = {"TWOKEY_RETENTION_DAYS": "1", "TWOKEY_ARCHIVE_DAYS": "1"}
            run_until(server, 3, "SELECT count(*) FROM requests WHERE erased = 0")
        server.variables["TWOKEY_ARCHIVE_DAYS"] = "1"
        # The file shrinks once the requests have left, and then has hardly a free page.
        left = "SELECT (SELECT count(*) FROM requests) + (SELECT freelist_count > 4 FROM pragma_freelist_count)"
        size = run_until(server, 6, left)
    finally:
        server.kill()
    return size, sum(file.stat().st_size for file in (server.data / "archive").glob("*.gz"))


def measure(folder: Path, calls: int, in_session: bool) -> dict[str, int]:
    server = Server(folder, LIMITS)
    try:
        server.start()
        admin = Person(server, "admin")
        agents = [admin.agent({"lookup": FREE}) for _ in range(AGENTS)]
        empty = stop(server)
        server.start()
        shares = [len(range(index, calls, AGENTS)) for index in range(AGENTS)]
        with ThreadPoolExecutor(AGENTS) as pool:
            list(pool.map(make_calls, agents, shares, [in_session] * AGENTS))
        full = stop(server)
    finally:
        server.kill()
    left, without_content = archived(server, folder / "retention", with_retention=True)
    _, with_content = archived(server, folder / "content", with_retention=False)
    return {
        "in the database": full - empty,
        "left in the database after retention and archiving": left - empty,
        "in the archive, with retention": without_content,
        "in the archive, with content": with_content,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=20_000, metavar="N")
    calls = parser.parse_args().calls
    if calls < 1:
        parser.error("--calls must be at least 1")
    for title, in_session in [("Plain", False), ("With session, turn and idempotency key", True)]:
        with tempfile.TemporaryDirectory() as folder:
            sizes = measure(Path(folder), calls, in_session)
        print(f"{title}, in bytes for each of {calls} calls:")
        for place, size in sizes.items():
            print(f"{size / calls:7.0f}  {place}")


if __name__ == "__main__":
    main()
