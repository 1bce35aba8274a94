"""`twokey hook install` and `uninstall`."""

import json
import re
import shlex
import shutil

import pytest

from support.callers import FREE
from support.machine import HOSTS, SETTINGS, before_tool
from support.server import binary

each_host = pytest.mark.parametrize("host", HOSTS)


def lived_in(host):
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "~/bin/lint --fix"}]}
    return {
        "theme": "dunkelgrün",
        "permissions": {"allow": ["Bash(npm test:*)"], "deny": []},
        "hooks": {before_tool(host): [theirs], "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
        "cleanupPeriodDays": 20,
    }


def gate(machine, host):
    group = json.loads((machine.home / SETTINGS[host]).read_text())["hooks"][before_tool(host)][-1]
    assert group["matcher"] == "*"
    [handler] = group["hooks"]
    return handler


def call_through(machine, host):
    """As the host would: by a shell, and with no key in the environment."""
    call = machine.event(host, before_tool(host), tool_name="lookup", tool_input={})
    return machine.spawn("sh", "-c", gate(machine, host)["command"], stdin=call, TWOKEY_KEY="").result()


def holding_the_key(machine):
    files = (path for path in machine.home.rglob("*") if path.is_file())
    return [path for path in files if machine.agent.key.encode() in path.read_bytes()]


@each_host
def test_the_installed_hook_works_waits_an_hour_and_fails_closed(machine, agent, host):
    machine.home = machine.folder / "it's a home"
    machine.variables["HOME"] = str(machine.home)
    assert machine.run("hook", "install", host).code == 0
    handler = gate(machine, host)
    assert (handler["timeout"], handler.get("onFailure")) == ((3600_000, None) if host == "gemini" else (3600, "block"))
    assert (call_through(machine, host).code, agent.states()) == (0, ["consumed"])


def test_gemini_is_denied_if_the_program_is_gone(machine):
    program = machine.folder / "twokey"
    shutil.copy(binary(), program)
    assert machine.spawn(str(program), "hook", "install", "gemini").result().code == 0
    program.unlink()
    result = call_through(machine, "gemini")
    assert (result.code, result.out) == (2, "")
    assert "not run" in result.err
    assert "not protected: the program that its hook runs is gone" in machine.run("doctor").out


@each_host
@pytest.mark.parametrize(("indent", "line_end"), [(2, "\n"), (4, "\r\n"), ("\t", "\n")])
def test_it_merges_once_and_is_undone_to_the_byte(machine, host, indent, line_end):
    before = (json.dumps(lived_in(host), indent=indent, ensure_ascii=False) + "\n").replace("\n", line_end)
    file = machine.write(machine.home / SETTINGS[host], before)
    file.chmod(0o640)
    assert machine.run("hook", "install", host).code == 0
    once, theirs = file.read_bytes(), lived_in(host)
    merged = json.loads(once)
    assert merged | {"hooks": None} == theirs | {"hooks": None}
    assert merged["hooks"][before_tool(host)][:-1] == theirs["hooks"][before_tool(host)]
    assert machine.run("hook", "install", host).code == 0
    assert file.read_bytes() == once
    assert machine.run("hook", "uninstall", host).code == 0
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (before.encode(), 0o640)
    assert not holding_the_key(machine)


@pytest.mark.parametrize(("text", "left"), [("", {}), (" \n", {}), ('\ufeff{"model": "a"}', {"model": "a"})])
def test_empty_files_and_byte_order_marks_are_read(machine, text, left):
    file = machine.write(machine.home / SETTINGS["claude-code"], text)
    assert machine.run("hook", "install", "claude-code").code == 0
    assert gate(machine, "claude-code")["type"] == "command"
    assert machine.run("hook", "uninstall", "claude-code").code == 0
    assert json.loads(file.read_bytes()) == left


COMMENTED = {
    "around settings": '// Mine\n{\n  /* dark */ "theme": "a//b", // at night\n  "a": 1\n}\n// The end\n',
    "after the last setting": '{\n  "a": 1 // one\n}\n',
    "below the last setting": '{\r\n  "a": 1\r\n  // "b": 2\r\n}\r\n',
    "alone": "{\n  // Nothing yet\n}\n",
    "among hooks": '{\n  "hooks": {\n    // Lint\n    "BeforeTool": [\n      {"hooks": []} // Off\n    ]\n  }\n}\n',
    "in an empty list": '{\n  "hooks": {\n    "BeforeTool": [\n      // None yet\n    ]\n  }\n}\n',
}


@pytest.mark.parametrize("place", COMMENTED)
def test_geminis_comments_are_kept_to_the_byte(machine, place):
    before = COMMENTED[place]
    file = machine.write(machine.home / SETTINGS["gemini"], before)
    assert machine.run("hook", "install", "gemini").code == 0
    once = file.read_bytes()
    assert b"hook gemini" in once
    for comment in re.findall(r"// [^\r\n]*|/\*.*\*/", before):
        assert comment.encode() in once
    assert machine.run("hook", "install", "gemini").code == 0
    assert file.read_bytes() == once
    assert machine.run("hook", "uninstall", "gemini").code == 0
    assert file.read_bytes() == before.encode()


@pytest.mark.parametrize(
    ("host", "text"),
    [
        *[("gemini", text) for text in ['{"a": 1,}', "[]", '{"hooks": []}', '{"hooks": {"AfterTool": 1}}']],
        ("gemini", '{"hooks": {}, "hooks": {}}'),
        ("claude-code", COMMENTED["alone"]),
        ("codex", COMMENTED["alone"]),
    ],
)
def test_a_file_that_would_be_harmed_is_left_alone(machine, host, text):
    file = machine.write(machine.home / SETTINGS[host], text)
    result = machine.run("hook", "install", host)
    assert (result.code, file.read_text(), holding_the_key(machine)) == (1, text, [])
    assert "left alone" in result.err


@each_host
def test_the_key_stays_out_of_the_project(machine, agent, host):
    result = machine.run("hook", "install", host, "--project")
    assert agent.key not in result.out + result.err
    assert (machine.project / SETTINGS[host]).exists()
    assert not (machine.home / SETTINGS[host]).exists()
    [saved] = holding_the_key(machine)
    assert not saved.is_relative_to(machine.project)
    assert saved.stat().st_mode & 0o777 == 0o600
    assert machine.run("hook", "uninstall", host, "--project").code == 0
    assert not (machine.project / SETTINGS[host]).exists()
    assert not saved.exists()


def test_a_linked_file_stays_linked(machine):
    real, link = machine.write("../dotfiles/claude.json", "{}"), machine.home / SETTINGS["claude-code"]
    link.parent.mkdir()
    link.symlink_to(real)
    machine.run("hook", "install", "claude-code")
    assert link.is_symlink()
    assert "PreToolUse" in real.read_text()


@each_host
def test_a_dangling_link_stays_a_link(machine, host):
    link = machine.home / SETTINGS[host]
    link.parent.mkdir()
    link.symlink_to("../dotfiles/settings.json")
    assert machine.run("hook", "install", host).code == 0
    assert link.is_symlink()
    assert before_tool(host) in (machine.home / "dotfiles/settings.json").read_text()
    assert machine.run("hook", "uninstall", host).code == 0
    assert (link.is_symlink(), link.exists()) == (True, False)


@pytest.mark.parametrize("called", ["{folder}/bin/twokey", "twokey", "{folder}/1.0/twokey"])
def test_the_hook_names_the_link_and_so_outlasts_an_upgrade(machine, agent, called):
    old, new, link = (machine.folder / name / "twokey" for name in ["1.0", "1.1", "bin"])
    for path in [old, link]:
        path.parent.mkdir()
    shutil.copy(binary(), old)
    link.symlink_to(old)
    path = {} if "/bin/" in called else {"PATH": f"{link.parent}:{machine.variables['PATH']}"}
    assert machine.spawn(called.format(folder=machine.folder), "hook", "install", "codex", **path).result().code == 0
    assert shlex.split(gate(machine, "codex")["command"])[0] == str(link)
    old.parent.rename(new.parent)
    link.unlink()
    link.symlink_to(new)
    assert (call_through(machine, "codex").code, agent.states()) == (0, ["consumed"])


@each_host
@pytest.mark.parametrize("in_project", [False, True])
def test_doctor_finds_fault_with_a_file_that_it_cannot_parse(machine, coder, host, in_project):
    assert "All is well" in machine.run("doctor").out
    file = machine.write((machine.project if in_project else machine.home) / SETTINGS[host], '{"hooks": ')
    result = machine.run("doctor")
    assert result.code == 1
    assert f"not protected: {file}" in result.out
    assert "All is well" not in result.out


def test_a_new_key_leaves_the_settings_as_codex_trusted_them(machine, admin):
    machine.run("hook", "install", "codex")
    before = gate(machine, "codex")
    other = machine.use(admin.agent({"lookup": FREE}))
    machine.run("hook", "install", "codex")
    assert (gate(machine, "codex"), call_through(machine, "codex").code, other.states()) == (before, 0, ["consumed"])


def test_nothing_is_written_without_a_key_or_a_hook_to_remove(machine):
    result = machine.run("hook", "install", "codex", TWOKEY_KEY="")
    assert result.code == 1
    assert "TWOKEY_KEY" in result.err
    assert machine.run("hook", "uninstall", "codex").code == 0
    assert list(machine.home.iterdir()) == [machine.project]
