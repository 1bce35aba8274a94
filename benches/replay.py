"""Replays recorded calls of coding agents through the real hook, and prints how many ask a person.

    TWOKEY_TEST_BINARY=target/release/twokey python benches/replay.py CALLS.jsonl[.gz]

docs/effects.md describes the file. No recorded call is run.
"""

import argparse
import gzip
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.callers import Json, Person
from support.machine import Job, Machine, before_tool, coding_agent
from support.server import Server

FREE = {"housekeeping", "read", "edit"}
COMMONEST = 15


def read_calls(file: Path) -> list[Json]:
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def moved(call: Json, machine: Machine) -> Json:
    """With this machine's project and home folder in the place of the recorded ones."""
    workspace = json.dumps(call["workspace"])[1:-1]
    recorded = re.compile(rf"({re.escape(workspace)})(?![\w.-])|/(?:Users|home)/[\w.-]+")
    return json.loads(recorded.sub(lambda found: str(machine.project if found[1] else machine.home), json.dumps(call)))


def decide(job: Job, machine: Machine, operator: Person, remembers: bool) -> Json | None:
    """Approves the request that the hook waits for, and returns it. `None` if the call passes by itself."""
    request = None
    while True:
        try:
            job.process.wait(0.01)
            break
        except subprocess.TimeoutExpired:
            for request in machine.agent.requests("pending_approval"):
                operator.approve(request, remember=remembers and bool(request["rememberable"]))
    if job.result().code:
        sys.exit(f"A call was denied: {job.err}")
    return request


def replay(calls: list[Json], remembers: bool, folder: Path, admin: Person) -> Iterator[list[Json]]:
    """Yields the requests that each call put before a person."""
    machines: dict[str, Machine] = {}
    for number, recorded in enumerate(calls):
        if recorded["source"] not in machines:
            machine = machines[recorded["source"]] = Machine(folder / str(len(machines)), coding_agent(admin))
            machine.variables |= dict.fromkeys(["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"], str(machine.project))
            machine.spawn("git", "init", "-q").result()
        machine = machines[recorded["source"]]
        call = moved(recorded, machine)
        fields = {"session_id": call["session"], "cwd": call.get("workdir") or call["cwd"]}
        fields |= {"tool_name": call["tool"], "tool_input": call["input"], "tool_use_id": str(number)}
        events = [before_tool(call["host"])] + ["PermissionRequest"] * bool(call.get("escalated"))
        asked = [decide(machine.hook(call["host"], event, **fields), machine, admin, remembers) for event in events]
        yield [request for request in asked if request]


def reasons(requests: list[Json]) -> set[str]:
    parts = [part for request in requests for part in request["call"]["arguments"]["twokey"]["parts"]]
    asking = [(part["text"], found) for part in parts for found in part["effects"] if found["effect"] not in FREE]
    return {f"{found['effect']}: {' '.join(text.split()[:2])[:50]!r}" for text, found in asking} or {"a risky session"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("calls", type=Path)
    parser.add_argument("--each", action="store_true", help="also print the parts of each call that asks, as JSON")
    options = parser.parse_args()
    calls = read_calls(options.calls)
    for title, remembers in [("Nothing remembered", False), ("All that is offered remembered", True)]:
        with tempfile.TemporaryDirectory() as folder:
            server = Server(Path(folder))
            try:
                server.start()
                asked = [found for found in replay(calls, remembers, Path(folder), Person(server, "admin")) if found]
            finally:
                server.kill()
        print(f"{title}: {len(asked)} of {len(calls)} calls ask ({len(asked) / max(len(calls), 1):.1%}).")
        counts = Counter(reason for found in asked for reason in sorted(reasons(found)))
        for reason, count in counts.most_common(COMMONEST):
            print(f"{count:7}  {reason}")
        for found in asked if options.each else []:
            print(json.dumps(found[-1]["call"]["arguments"]["twokey"]["parts"]))


if __name__ == "__main__":
    main()
