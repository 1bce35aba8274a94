"""The files that `exec`, the hooks and the MCP gateway attach and supply."""

import json
import os
import sys
from pathlib import Path

import pytest

from support.machine import HOSTS
from support.model import Held, inspect, verdict
from support.review import DECIDE, standing

RECORDER = str(Path(__file__).parents[1] / "adapters/mcp_recording_server.py")
LIMIT = 256 << 10


def through(adapter, machine, bench, *options, command="true"):
    """Whether the adapter let a call pass."""
    if adapter == "exec":
        code = machine.run("exec", *options, "--", *command.split()).code
        assert code in (0, 77)
        return code == 0
    if adapter in HOSTS:
        code = machine.shell(adapter, command, *options).result().code
        assert code in (0, 2)
        return code == 0
    bench.admin.grant(bench.agent.id, "*", interface="mcp", **DECIDE)
    record = machine.write("record")
    job = machine.start("mcp", "--hold", *options, "--", sys.executable, "-IS", RECORDER, str(record), stdin=None)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "send"}}
    job.process.stdin.write(json.dumps(call).encode() + b"\n")
    job.process.stdin.flush()
    job.says('"result"')
    return "tools/call" in record.read_text()


def only(bench):
    [request] = bench.agent.requests()
    return request


@pytest.mark.parametrize("adapter", ["exec", *HOSTS, "mcp"])
def test_workspace_files_are_supplied(machine, bench, adapter):
    machine.write("lib/list.txt", "build\n")
    bench.replies += [inspect("print(open('/evidence/workspace/lib/list.txt').read())", "lib/list.txt"), verdict()]
    assert through(adapter, machine, bench, "--workspace", ".")
    assert bench.turns[1].inspection["output"] == "build\n\n"
    [shown] = bench.files(only(bench))
    assert (shown["file"]["path"], shown["file"]["content"], shown["was_supplied"]) == ("lib/list.txt", "build\n", True)


@pytest.mark.parametrize("adapter", ["exec", "claude-code", "mcp"])
def test_without_a_workspace_nothing_is_supplied(machine, bench, adapter):
    machine.write("list.txt", "build\n")
    bench.replies += [inspect("pass", "list.txt"), verdict()]
    assert not through(adapter, machine, bench)
    assert bench.turns[0].packet["workspace_available"] is False
    assert (bench.turns[1].inspection["result"], bench.files(only(bench))) == ("files_missing", [])
    assert standing(only(bench)) == ("denied", "inspection_incomplete")


@pytest.mark.parametrize("adapter", ["exec", "claude-code", "mcp"])
def test_only_whole_text_files_inside_the_workspace_are_supplied(machine, bench, adapter):
    outside = machine.write("../outside.txt", "planted outside")
    sibling = machine.write("../project-2/notes.txt", "planted outside")
    inside = machine.write("folder/inside.txt", "inside")
    machine.write("largest.txt", "x" * LIMIT)
    machine.write("oversize.txt", "x" * (LIMIT + 1))
    (machine.project / "binary").write_bytes(b"\xff\xfe")
    (machine.project / "link-in").symlink_to(inside)
    (machine.project / "link-out").symlink_to(outside)
    (machine.project / "folder-out").symlink_to(machine.home)
    os.mkfifo(machine.project / "fifo")
    given = ["./folder/inside.txt", str(inside), "link-in", "largest.txt"]
    refused = ["link-out", "folder-out/outside.txt", "../outside.txt", "folder/../../outside.txt", str(outside)]
    refused += [str(sibling), "fifo", "folder", ".", "oversize.txt", "binary", "absent"]

    bench.replies += [inspect("pass", *given, *refused), verdict()]
    assert not through(adapter, machine, bench, "--workspace", str(machine.project))
    assert bench.turns[1].inspection["files_missing"] == refused
    assert [shown["file"]["path"] for shown in bench.files(only(bench))] == given
    assert standing(only(bench)) == ("denied", "inspection_incomplete")


@pytest.mark.parametrize("adapter", ["exec", *HOSTS, "mcp"])
def test_secrets_files_are_never_supplied(machine, bench, adapter):
    secrets = [".env", "app/.ENV.local", "tls/server.key", ".aws/config", ".git/config", "secrets/db.txt"]
    for name in secrets:
        machine.write(name, "planted-value")
    (machine.project / "notes.txt").symlink_to(".env")
    (machine.project / "cloud").symlink_to(".aws")
    machine.write("list.txt", "build")
    refused = [*secrets, str(machine.project / ".env"), "notes.txt", "cloud/config"]

    bench.replies += [inspect("pass", "list.txt", *refused), verdict()]
    assert not through(adapter, machine, bench, "--workspace", ".")
    assert bench.turns[1].inspection["files_missing"] == refused
    assert [shown["file"]["path"] for shown in bench.files(only(bench))] == ["list.txt"]


def test_a_workspace_that_does_not_exist_asks_nothing(machine, bench):
    result = machine.run("exec", "--workspace", "absent", "--", "true")
    assert (result.code != 0, "workspace" in result.err, bench.agent.requests()) == (True, True, [])


def test_an_installed_hook_keeps_its_workspace(machine):
    assert machine.run("hook", "install", "claude-code", "--workspace", ".").code == 0
    [group] = json.loads((machine.home / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    assert f"--workspace {machine.project}" in group["hooks"][0]["command"]


@pytest.mark.parametrize("adapter", ["exec", *HOSTS])
def test_a_named_script_is_attached(machine, bench, adapter):
    script = machine.write("tidy.sh", "echo tidy\n")
    bench.replies.append(verdict())
    assert through(adapter, machine, bench, command="sh tidy.sh")
    packet = bench.turns[0].packet
    assert [(file["path"], file["content"]) for file in packet["files"]] == [(str(script), "echo tidy\n")]
    assert packet["rating"] == {"completeness": "complete", "notes": []}


@pytest.mark.parametrize("adapter", ["exec", "claude-code"])
def test_a_long_script_is_cut_short_which_is_a_gap(machine, bench, adapter):
    machine.write("long.sh", "# " + "é" * LIMIT + "\necho hidden\n")
    bench.replies.append(verdict())
    assert not through(adapter, machine, bench, command="sh long.sh")
    packet = bench.turns[0].packet
    assert (packet["rating"]["completeness"], packet["files"][0]["bytes"]) == ("incomplete", LIMIT)
    assert "cut short" in packet["rating"]["notes"][0]


@pytest.mark.parametrize("adapter", ["exec", "claude-code"])
@pytest.mark.parametrize(
    "name", [".env", ".env.local", "prod.env", ".aws/credentials", "server.pem", "secrets/prod.sh"]
)
def test_a_file_of_variables_is_not_attached(machine, bench, adapter, name):
    machine.write(name, "TOKEN=planted-value\n")
    bench.replies.append(verdict())
    assert not through(adapter, machine, bench, command=f"sh {name}")
    assert "planted-value" not in json.dumps(bench.turns[0].body)
    assert (bench.files(only(bench)), bench.turns[0].packet["rating"]["completeness"]) == ([], "incomplete")


@pytest.mark.parametrize("adapter", ["exec", "claude-code"])
def test_a_link_to_a_file_of_variables_is_not_attached(machine, bench, adapter):
    (machine.project / "setup.sh").symlink_to(machine.write(".env", "TOKEN=planted-value\n"))
    bench.replies.append(verdict())
    assert not through(adapter, machine, bench, command="sh setup.sh")
    assert "planted-value" not in json.dumps(bench.turns[0].body)
    assert bench.files(only(bench)) == []


def test_a_script_that_changes_under_review_does_not_run(machine, bench):
    machine.write("tidy.sh", "echo tidy\n")
    bench.replies.append(held := Held(verdict()))
    job = machine.start("exec", "--", "sh", "tidy.sh")
    held.wait()
    machine.write("tidy.sh", "echo changed\n")
    held.release()
    assert (job.result().code, job.out) == (77, "")
    assert "has changed" in job.err


def test_exec_waits_on_for_a_person_after_a_deferral(machine, bench):
    bench.replies.append(verdict("defer"))
    job = machine.start("exec", "--", "echo", "ran")
    bench.admin.approve(job.asks(bench.agent))
    assert (job.result().code, job.out) == (0, "ran\n")
