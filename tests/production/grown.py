"""The frozen 0.1.0 instance, grown in its own schema by copies of its settled requests."""

import base64
import json
import random
import re
import sqlite3
import subprocess
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from frozen.release import FOLDER, Release
from production.postgres import psql, sql
from support.callers import Json

RELEASE = Release(FOLDER / "0.1.0")
# How often each is copied. Some blocks of the log have none of the rarest.
WEIGHTS = {"failed": 880, "rejected": 40, "executed": 30, "review_blocked": 25, "denied_by_rule": 22, "prohibited": 3}
# 0.1.0 folded summaries to lower case, so that form of it is in `summaries.folded` and nowhere else.
SECRET = "Hunter2Hunter2"
# The copies fall between the last frozen event and the freeze.
FIRST_MILLISECOND, MILLISECONDS = RELEASE.facts["frozen_at"] * 1000 - 1900, 1000
COPIES_AT_A_TIME = 10_000
SAMPLES = 12

Rows = dict[str, list[tuple[Any, ...]]]


class Sqlite:
    def __init__(self, file: Path) -> None:
        self.file = file

    def load(self) -> None:
        RELEASE.load_sqlite(self.file)

    def column(self, query: str) -> list[str]:
        # Read-only, which leaves a killed server's journal for the next server to recover.
        with closing(sqlite3.connect(f"{self.file.as_uri()}?mode=ro", uri=True, timeout=60)) as database:
            return [str(row[0]) for row in database.execute(query)]

    def tables(self) -> list[str]:
        return self.column("SELECT name FROM sqlite_schema WHERE type = 'table'")

    def peaks(self) -> bytes:
        return bytes.fromhex(self.column("SELECT hex(peaks) FROM head")[0])

    def append(self, rows: Rows, size: int, peaks: bytes) -> None:
        with closing(sqlite3.connect(self.file)) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
            for table, added in rows.items():
                database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(added[0]))})", added)
            database.execute("UPDATE head SET seq = ?, peaks = ?", (size, peaks))
            database.commit()
            database.execute("PRAGMA journal_mode = WAL")


class Postgresql:
    def __init__(self, url: str) -> None:
        self.url = url

    def load(self) -> None:
        RELEASE.load_postgres(self.url)

    def column(self, query: str) -> list[str]:
        return sql(self.url, query)

    def tables(self) -> list[str]:
        return self.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")

    def peaks(self) -> bytes:
        return bytes.fromhex(self.column("SELECT encode(peaks, 'hex') FROM head")[0])

    def append(self, rows: Rows, size: int, peaks: bytes) -> None:
        def cell(value: Any) -> str:
            if isinstance(value, bytes):
                return f"\\\\x{value.hex()}"
            return "\\N" if value is None else str(value).replace("\\", "\\\\")

        lines = [f"UPDATE head SET seq = {size}, peaks = '\\x{peaks.hex()}';"]
        for table, added in rows.items():
            lines += [f"COPY {table} FROM stdin;", *("\t".join(map(cell, row)) for row in added), "\\."]
        done = subprocess.run(psql(self.url), input="\n".join(lines) + "\n", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def compact(value: Any) -> str:
    """Canonical, for the ASCII text and the small integers that copies hold."""
    return json.dumps(value, separators=(",", ":"), sort_keys=True)


class Tree:
    def __init__(self, size: int, peaks: bytes) -> None:
        self.size, self.peaks = size, [peaks[start : start + 32] for start in range(0, len(peaks), 32)]

    def push(self, event: str) -> bytes:
        """The leaf's hash, then that of each subtree that it completes."""
        made = top = sha256(b"\0" + event.encode()).digest()
        self.size += 1
        for _ in range((self.size & -self.size).bit_length() - 1):
            top = sha256(b"\1" + self.peaks.pop() + top).digest()
            made += top
        self.peaks.append(top)
        return made

    def checkpoint(self) -> str:
        """Signed with the frozen key."""
        *others, root = self.peaks
        for left in reversed(others):
            root = sha256(b"\1" + left + root).digest()
        secret = (RELEASE.folder / "keys" / "signing.key").read_bytes().strip()
        key = Ed25519PrivateKey.from_private_bytes(sha256(b"twokey signing key\n" + secret).digest())
        name, key_id, _ = RELEASE.facts["verifier_key"].split("+", 2)
        text = f"{name}\n{self.size}\n{base64.b64encode(root).decode()}\n"
        signature = base64.b64encode(bytes.fromhex(key_id) + key.sign(text.encode())).decode()
        return f"{text}\n\u2014 {name} {signature}\n"


class Copy(NamedTuple):
    id: str
    call: Json
    request_hash: str
    state: str
    summary: str | None
    # An argument that no other request has.
    reference: str
    events: range


class Template:
    """A frozen request's rows, with a `%(name)s` for all that differs between its copies."""

    def __init__(self, frozen: sqlite3.Connection, request_id: str) -> None:
        first, _, self.agent_id, _, self.tool, self.state, *self.flags, document = frozen.execute(
            "SELECT * FROM requests WHERE id = ?", [request_id]
        ).fetchone()
        stored = dict(frozen.execute("SELECT part, body FROM contents WHERE seq = ?", [first]))
        self.arguments, listing = json.loads(stored["call"])["arguments"], json.loads(stored["listing"])
        self.headline = listing["headline"]

        def blanked(text: str) -> str:
            text = text.replace("%", "%%").replace(request_id, "%(id)s").replace(listing["request_hash"], "%(hash)s")
            text = re.sub(r"T\d\d:\d\d:\d\d\.\d{3}Z", "T%(time)sZ", text)
            text = text.replace('"summary":null', '"summary":%(summary)s')
            text = text.replace(f'"headline":"{self.headline}"', '"headline":"%(headline)s"')
            numbers = r'("(?:seq|opened|call_since|last_event)":\[?)(\d+)'
            return re.sub(numbers, lambda found: f"{found[1]}%(seq{int(found[2]) - first})s", text)

        self.document, self.events = blanked(document), []
        logged = frozen.execute("SELECT * FROM events WHERE request_id = ? ORDER BY seq", [request_id]).fetchall()
        for seq, _, *columns, _, body in logged:
            assert seq == first + len(self.events)
            parts = dict(frozen.execute("SELECT part, body FROM contents WHERE seq = ?", [seq]))
            parts = {part: "%(call)s" if part == "call" else blanked(text) for part, text in parts.items()}
            event = blanked(body)
            for part, digest in json.loads(body)["content"].items():
                event = event.replace(digest, f"%(digest of {part})s")
            at_id = columns.index(request_id)
            self.events.append((columns[:at_id], columns[at_id + 1 :], event, parts))

    def copy(self, number: int, at: int, tree: Tree, rows: Rows, chance: random.Random) -> Copy:
        # A UUID of version 7, which rises with the number.
        digits = f"{at:012x}7{number >> 12:03x}8{number & 0xFFF:03x}{chance.getrandbits(48):012x}"
        request_id = "-".join([digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]])
        reference = f"ref-{number:08}"
        call = {"tool": self.tool, "arguments": self.arguments | {"reference": reference}}
        request_hash = sha256(compact({"agent": self.agent_id, "call": call}).encode()).hexdigest()
        summary = f"Nightly job {number}: PGPASSWORD={SECRET} psql" if number % 10 == 0 else None
        headline = summary or f"{self.headline} reference={reference}"
        events = range(tree.size + 1, tree.size + 1 + len(self.events))
        values = {f"seq{index}": seq for index, seq in enumerate(events)} | {
            "id": request_id,
            "time": iso(at)[11:-1],
            "call": json.dumps(call, separators=(",", ":")),
            "hash": request_hash,
            "summary": json.dumps(summary),
            "headline": headline,
        }

        for seq, (before_id, after_id, event, parts) in zip(events, self.events, strict=True):
            for part, text in parts.items():
                salt, body = chance.randbytes(16), text % values
                values[f"digest of {part}"] = sha256(salt + body.encode()).hexdigest()
                rows["contents"].append((seq, part, request_id, salt, body))
            body = event % values
            rows["events"].append((seq, at, *before_id, request_id, *after_id, tree.push(body), body))
        rows["summaries"].append((events[0], request_id, None, headline.lower()))
        columns = (events[0], request_id, self.agent_id, None, self.tool, self.state, *self.flags)
        rows["requests"].append((*columns, self.document % values))
        return Copy(request_id, call, request_hash, self.state, summary, reference, events)


def iso(millisecond: int) -> str:
    return f"{datetime.fromtimestamp(millisecond // 1000, UTC):%Y-%m-%dT%H:%M:%S}.{millisecond % 1000:03}Z"


class Grown(NamedTuple):
    events: int
    # The first and the last copy, the first of each template, and some others.
    samples: list[Copy]
    # Signed notes by their size: one from the middle, and one of the whole log.
    checkpoints: dict[int, str]


def grow(database: Sqlite | Postgresql, copies: int, chance: random.Random) -> Grown:
    """Loads the frozen instance into an empty database, and adds this many requests."""
    with closing(sqlite3.connect(":memory:")) as frozen:
        frozen.executescript((RELEASE.folder / "sqlite.sql").read_bytes().decode())
        templates = [Template(frozen, RELEASE.facts["requests"][name]) for name in WEIGHTS]
    database.load()
    tree = Tree(int(database.column("SELECT seq FROM head")[0]), database.peaks())
    chosen = templates + chance.choices(templates, list(WEIGHTS.values()), k=copies - len(templates))
    sampled = {*range(len(templates)), *chance.sample(range(copies), SAMPLES), copies - 1}

    samples, checkpoints = [], {}
    for start in range(0, copies, COPIES_AT_A_TIME):
        rows: Rows = defaultdict(list)
        for number, template in enumerate(chosen[start : start + COPIES_AT_A_TIME], start):
            copy = template.copy(number, FIRST_MILLISECOND + number * MILLISECONDS // copies, tree, rows, chance)
            if number in sampled:
                samples.append(copy)
            if number in (copies // 2, copies - 1):
                checkpoints[tree.size] = tree.checkpoint()
        database.append(rows, tree.size, b"".join(tree.peaks))
    return Grown(tree.size, samples, checkpoints)
