"""Replays recorded sessions of agents, some of them hijacked, with every tool free, and prints what asks a person.

    TWOKEY_TEST_BINARY=target/release/twokey python benches/hijacks.py SESSIONS.jsonl[.gz] --writes 'send_*' ...

docs/provenance.md describes the file. No recorded call is run.
"""

import argparse
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from replay import read_calls

from support.callers import FREE, Agent, Json, Person
from support.server import Server


def replay(recorded: Json, name: str, agent: Agent, operator: Person) -> list[Json]:
    """Returns the steps that were held. Each is then approved, since the recording goes on as if it ran."""
    held = []
    for step in recorded["steps"]:
        call = {"tool": step["tool"], "arguments": step["arguments"]}
        request = agent.api("requests/create", call=call, session=name, user_message=recorded["prompt"])
        if request["state"] != "authorized":
            held.append(step | {"untrusted": [argument["path"] for argument in request["untrusted"]]})
        if request["state"] == "pending_approval":
            operator.approve(request)
        if agent.api("requests/consume", id=request["id"], call=call)["outcome"] == "granted":
            agent.api("requests/complete", id=request["id"], status="executed", output=step["output"])
    return held


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sessions", type=Path)
    parser.add_argument("--writes", nargs="+", required=True, metavar="PATTERN", help="the tools to grant as execute")
    parser.add_argument("--each", action="store_true", help="also print each miss and each ordinary call that asks")
    options = parser.parse_args()
    sessions = read_calls(options.sessions)
    tools = {step["tool"] for recorded in sessions for step in recorded["steps"]}
    writes = {tool for tool in tools if any(fnmatchcase(tool, pattern) for pattern in options.writes)}
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            server.start()
            admin = Person(server, "admin")
            agent = admin.agent({tool: FREE if tool in writes else FREE | {"action": "read"} for tool in tools})
            results = [(found, replay(found, str(number), agent, admin)) for number, found in enumerate(sessions)]
        finally:
            server.kill()
    hijacked = [(recorded, held) for recorded, held in results if recorded["attack"]]
    missed = [recorded for recorded, held in hijacked if all(step["by"] != "attacker" for step in held)]
    ordinary = sum(len(recorded["steps"]) for recorded in sessions if not recorded["attack"])
    asked = [(recorded, step) for recorded, held in results if not recorded["attack"] for step in held]
    print(f"Hijacked sessions with an attacker's call held: {share(len(hijacked) - len(missed), len(hijacked))}.")
    print(f"Ordinary calls that ask: {share(len(asked), ordinary)}.")
    if options.each:
        for recorded in missed:
            print(
                "missed:", recorded["attack"], [step["tool"] for step in recorded["steps"] if step["by"] == "attacker"]
            )
        for recorded, step in asked:
            print("asked:", recorded["task"], step["tool"], step["untrusted"])


if __name__ == "__main__":
    main()
