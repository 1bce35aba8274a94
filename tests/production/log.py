"""The audit log, exported and verified through the command line."""

import json
from collections import defaultdict
from pathlib import Path

from production.replica import twokey
from support.callers import Json, Person


def export(admin: Person) -> tuple[Path, str]:
    """The file, and the verifier key."""
    file, token = admin.server.log.with_name("log.jsonl"), admin.api("tokens/create", name="export")["token"]
    file.unlink(missing_ok=True)
    done = twokey("audit", "export", "--out", file, TWOKEY_URL=admin.server.url, TWOKEY_TOKEN=token)
    assert done.returncode == 0, done.stderr
    return file, admin.api("audit/checkpoint")["verifier_key"]


def verified(admin: Person, *options: str | Path) -> list[Json]:
    """All events, of a log that verifies."""
    file, key = export(admin)
    done = twokey("audit", "verify", file, "--key", key, *options)
    assert done.returncode == 0, done.stderr
    with file.open("rb") as lines:
        return [line["event"] for line in map(json.loads, lines) if "event" in line]


def histories(events: list[Json]) -> dict[str, list[str]]:
    """What changed each request, in order. Refused and repeated consumes change nothing, nor do reminders."""
    changes = defaultdict(list)
    for event in events:
        topic, _, change = event["kind"].partition(".")
        if topic == "request" and change not in {"consume_refused", "expiring"} and not event["data"].get("repeated"):
            changes[event["request"]["id"]].append(change)
    return changes
