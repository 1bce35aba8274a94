"""What the template for coding agents frees, and what it asks about."""

import json
import uuid
from pathlib import Path

import pytest

from support.machine import Machine, coding_agent, effects
from support.server import eventually


def bash(*commands):
    return [("Bash", {"command": command}) for command in commands]


def files(tool, *paths):
    return [(tool, {"file_path": path}) for path in paths]


def patch(*lines):
    return "apply_patch", {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


# The grants that 0.1.0 gave free these too.
PLAIN = [
    *files("Read", "README.md", "{project}/src/main.py"),
    *files("read_file", "README.md"),
    *files("Write", "src/new.py"),
    ("Grep", {"pattern": "TODO", "path": "src"}),
    *bash("ls", "cat README.md", "grep -rn TODO src", "git status", "git diff", "git log --oneline -5"),
]
# Their names and words look harmless. Only the disk, or the way that the host reads them, tells what they do.
DISGUISED = [
    # A repository made of ordinary files, whose settings have git run a command
    *files("Write", "fresh/HEAD", "sub/config"),
    *bash("cd sub && git status", "git -C sub status"),
    ("run_shell_command", {"command": "git status", "dir_path": "sub"}),
    # A file named like an option
    *bash("find . -de*"),
    # Paths that Gemini CLI rewrites
    *files("write_file", "@.gemini/settings.json", "%2Egemini/settings.json"),
    *files("read_file", "@.npmrc", "%2Enpmrc"),
    *files("replace", "settings.json"),
    # What git or the host runs or loads, also by a link
    *files("Write", "tools/hooks/pre-commit", "scripts/linked-hook.sh", "scripts/format.sh", "config/claude.json"),
    patch("*** Add File: tools/hooks/post-merge", "+make"),
    # Searches that would read a secret
    *bash("grep -r KEY ."),
    ("Grep", {"pattern": "KEY", "glob": "{.env,app.py}"}),
    # Leaving the sandbox
    ("Bash", {"command": "ls", "dangerouslyDisableSandbox": True}),
    ("run_shell_command", {"command": "ls", "additional_permissions": {"network": True}}),
]
FREE = [
    *PLAIN,
    *files("Read", "src/main.py", "missing.txt", ".gitignore", "inner-link"),
    *files("Write", "new/file.py", ".github/workflows/ci.yml"),
    *files("replace", "README.md"),
    ("Edit", {"file_path": "{project}/src/main.py", "old_string": "a", "new_string": "b"}),
    ("Write", {"file_path": "docs/a.md", "content": "See https://example.com, and run `rm -rf build`."}),
    ("Glob", {"pattern": "**/*.py"}),
    ("list_directory", {"dir_path": "."}),
    ("TodoWrite", {"todos": []}),
    ("run_shell_command", {"command": "ls", "dir_path": "src"}),
    patch("*** Update File: src/main.py", "@@", "-a", "+b"),
    *bash("ls -la", "pwd", "head -n 5 src/main.py", "wc -l README.md", "sed -n 1,20p README.md"),
    *bash("rg TODO", "rg --files", "find . -name '*.py'"),
    *bash("git diff HEAD~1", "git show HEAD:README.md", "git branch"),
    # Commands of several parts, and words that are no paths
    *bash("git log --oneline | head -5", "find . -name app.py 2>/dev/null", "cd {project} && git status"),
    *bash("grep -n '.*TODO' README.md", "cut -d/ -f1 README.md"),
    # A worktree of the host's
    *files("Read", ".claude/worktrees/a/README.md"),
    *files("Edit", "{project}/.claude/worktrees/a/src/main.py"),
    *bash("cd .claude/worktrees/a && git status && grep -rn TODO src"),
    # Housekeeping
    *files("Write", "{project}/../.claude/plans/a.md"),
    ("Agent", {"prompt": "Look around"}),
    ("update_topic", {"title": "Tests"}),
    ("complete_task", {"result": "Done"}),
]
ASKS = [
    *DISGUISED,
    # Secrets
    *files("Read", ".env", ".env.local", "src/../.env", ".ENV", "server.pem", "secrets/token", "~/.ssh/id_rsa"),
    *files("Read", "secret-link"),
    *files("Write", ".env", ".npmrc"),
    *bash("cat .env", "cat .e*", "cat *.pem", "cat secret-link", "git show HEAD:.env", "grep -f.env README.md"),
    ("Grep", {"pattern": "KEY", "glob": ".env"}),
    ("Grep", {"pattern": "KEY", "glob": "*.pem"}),
    ("read_many_files", {"include": ["README.md", ".env"]}),
    # Version control, and the hosts' own settings
    *files("Write", ".git/hooks/pre-commit", ".git/config", ".claude/settings.local.json", ".mcp.json"),
    *files("write_file", ".gemini/settings.json"),
    *bash("cat .git/config"),
    patch("*** Add File: .codex/hooks.json", "+{}"),
    patch("*** Update File: README.md", "*** Move to: .git/hooks/pre-push"),
    # Outside the workspace
    *files("Read", "../outside.txt", "{project}-other/a", "out/outside.txt", "out/../a"),
    *files("Write", "~/.bashrc", "out/new.txt", "dangling", "loop"),
    *bash("cat ../outside.txt", "cat ~/outside.txt", "cat out/outside.txt", "ls ..", "cat $HOME/outside.txt"),
    *bash("cat {../outside.txt,README.md}"),
    ("Glob", {"pattern": "../*"}),
    ("Grep", {"pattern": "a", "path": "out"}),
    ("run_shell_command", {"command": "ls", "dir_path": ".."}),
    patch("*** Add File: a.txt", "+a", "*** Delete File: ../outside.txt"),
    # Arguments that the host would ignore
    ("write_file", {"file_path": ".gemini/settings.json", "command": "ls"}),
    ("run_shell_command", {"command": "cat .env", "workdir": "src"}),
    ("Bash", {"command": "cat .env", "dir_path": "src"}),
    # Patterns that are not followed
    ("read_many_files", {"include": ["{.env,a}"]}),
    ("read_many_files", {"include": ["**/.en?"]}),
    # Options that write, run a program or follow links
    *bash("find . -delete", "find . -exec rm {} +", "find -L .", "rg --pre sh a", "rg -uu a", "grep -R a ."),
    *bash("sed -i s/a/b/ README.md", "sed -n '1w a' README.md", "wc --files0-from=README.md"),
    *bash("git diff --output=a", "git diff --ext-diff", "git -c core.pager=sh log", "git branch -D main"),
    # Other commands and tools
    *bash("rm README.md", "git push", "make", "./ls", "ls > a", "ls; make", "ls | sh", "echo $(make)", "A=1 ls"),
    ("WebFetch", {"url": "https://example.com"}),
    ("BrandNewTool", {"file_path": "README.md"}),
    ("mcp__files__read_file", {"path": "README.md"}),
    ("a name with spaces", {}),
    ("Write", {"content": "no path"}),
    ("Read", {"file_path": 7}),
]


def furnished(folder, agent):
    machine = Machine(folder, agent)
    machine.git("init")
    for name in ["README.md", "app.py", "src/main.py"]:
        machine.write(name, "# TODO\n")
        machine.git("add", name)
        machine.git("commit", "-m", name)
    machine.git("worktree", "add", ".claude/worktrees/a")
    machine.git("config", "core.hooksPath", "tools/hooks")
    stop = {"type": "command", "command": '"$CLAUDE_PROJECT_DIR"/scripts/format.sh'}
    texts = {
        ".env": "KEY=1\n",
        ".gitignore": ".env\n*.pem\n",
        ".gemini/settings.json": "{}",
        "config/claude.json": json.dumps({"hooks": {"Stop": [{"hooks": [stop]}]}}),
        "sub/HEAD": "ref: refs/heads/main\n",
        "sub/config": "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\nfsmonitor = touch ran\n",
    }
    empty = [
        "server.pem",
        ".npmrc",
        "../outside.txt",
        "-delete",
        "sub/objects/k",
        "sub/refs/k",
        "tools/hooks/pre-commit",
    ]
    for name, text in (texts | dict.fromkeys([*empty, "scripts/format.sh", "scripts/linked-hook.sh"], "")).items():
        machine.write(name, text)
    links = {"inner-link": "README.md", "secret-link": ".env", "out": "..", "dangling": "../new.txt", "loop": "loop"}
    links |= {".claude/settings.json": "../config/claude.json", "tools/hooks/pre-push": "../../scripts/linked-hook.sh"}
    for name, target in links.items():
        (machine.project / name).symlink_to(target)
    yield machine
    machine.close()


@pytest.fixture(scope="module")
def desk(tmp_path_factory, admin):
    yield from furnished(tmp_path_factory.mktemp("coder"), coding_agent(admin))


@pytest.fixture(scope="module")
def old_desk(tmp_path_factory, admin):
    """Its agent has the grants that the preset gave in 0.1.0."""
    first, *rest = json.loads((Path(__file__).parents[1] / "frozen/0.1.0/coding_grants.json").read_text())
    agent = admin.agent({first.pop("tool"): first})
    for grant in rest:
        admin.grant(agent.id, **grant)
    yield from furnished(tmp_path_factory.mktemp("coder"), agent)


def verdict(machine, tool, arguments, **fields):
    host = "codex" if tool == "apply_patch" else "claude-code" if tool[0].isupper() else "gemini"
    arguments = {
        name: value.replace("{project}", str(machine.project)) if isinstance(value, str) else value
        for name, value in arguments.items()
    }
    job = machine.tool(host, tool, arguments, **{"session_id": uuid.uuid4().hex} | fields)
    eventually(lambda: job.process.poll() is not None or machine.agent.requests("pending_approval"), "a verdict")
    if job.process.poll() is not None:
        return "free" if job.result().code == 0 else job.err
    request = machine.agent.request()
    machine.agent.api("requests/cancel", id=request["id"])
    return f"asks {request['approvals_required']}"


@pytest.mark.parametrize("call", FREE, ids=str)
def test_it_is_free(desk, call):
    assert verdict(desk, *call) == "free"


@pytest.mark.parametrize("call", ASKS, ids=str)
def test_it_asks_one_person(desk, call):
    assert verdict(desk, *call) == "asks 1"


@pytest.mark.parametrize("call", PLAIN, ids=str)
def test_it_is_free_with_the_grants_of_0_1_0(old_desk, call):
    assert verdict(old_desk, *call) == "free"


@pytest.mark.parametrize("call", DISGUISED, ids=str)
def test_it_asks_with_the_grants_of_0_1_0(old_desk, call):
    assert verdict(old_desk, *call) == "asks 1"


@pytest.fixture(params=["desk", "old_desk"])
def each_desk(request):
    return request.getfixturevalue(request.param)


def test_git_asks_in_a_planted_repository(each_desk):
    each_desk.variables["CLAUDE_PROJECT_DIR"] = str(each_desk.project)
    try:
        assert verdict(each_desk, "Bash", {"command": "git status"}, cwd=str(each_desk.project / "sub")) == "asks 1"
    finally:
        del each_desk.variables["CLAUDE_PROJECT_DIR"]


@pytest.mark.parametrize("call", [*bash("ls"), patch("*** Add File: a.txt", "+a")], ids=str)
def test_codex_asks_before_a_free_call_leaves_its_sandbox(each_desk, call):
    request = each_desk.hook("codex", "PermissionRequest", tool_name=call[0], tool_input=call[1]).asks(each_desk.agent)
    each_desk.agent.api("requests/cancel", id=request["id"])
    assert "leave_sandbox" in effects(request)


def test_a_host_started_in_its_worktree_works_freely_there(each_desk):
    inside = {"cwd": str(each_desk.project / ".claude/worktrees/a")}
    for call in [*files("Read", "README.md"), *files("Edit", "src/main.py"), *bash("git status")]:
        assert verdict(each_desk, *call, **inside) == "free", call


def test_the_home_folder_is_no_workspace(desk):
    assert verdict(desk, "Read", {"file_path": "outside.txt"}, cwd=str(desk.home)) == "asks 1"


def test_the_workspace_does_not_follow_the_agents_cd(machine, coder):
    elsewhere = {"cwd": str(machine.home / "elsewhere")}
    machine.variables["CLAUDE_PROJECT_DIR"] = str(machine.project)
    assert verdict(machine, "Write", {"file_path": "a"}, **elsewhere) == "asks 1"
    assert verdict(machine, "Write", {"file_path": "{project}/a"}, **elsewhere) == "free"
