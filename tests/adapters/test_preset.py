"""What the preset for coding agents frees, and what it asks about."""

import uuid

import pytest

from support.machine import Machine, coding_agent
from support.server import eventually


def bash(*commands):
    return [("Bash", {"command": command}) for command in commands]


def files(tool, *paths):
    return [(tool, {"file_path": path}) for path in paths]


def patch(*lines):
    return "apply_patch", {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


FREE = [
    *files("Read", "src/main.py", "{project}/src/main.py", "missing.txt", ".gitignore", "inner-link"),
    *files("Write", "new/file.py", ".github/workflows/ci.yml"),
    *files("read_file", "README.md"),
    *files("replace", "README.md"),
    ("Edit", {"file_path": "{project}/src/main.py", "old_string": "a", "new_string": "b"}),
    ("Write", {"file_path": "docs/a.md", "content": "See https://example.com, and run `rm -rf build`."}),
    ("Glob", {"pattern": "**/*.py"}),
    ("Grep", {"pattern": "TODO", "path": "src"}),
    ("list_directory", {"dir_path": "."}),
    ("TodoWrite", {"todos": []}),
    ("run_shell_command", {"command": "ls", "dir_path": "src"}),
    patch("*** Update File: src/main.py", "@@", "-a", "+b"),
    *bash("ls -la", "pwd", "cat README.md", "head -n 5 src/main.py", "wc -l README.md", "sed -n 1,20p README.md"),
    *bash("grep -rn TODO src", "rg TODO", "rg --files", "find . -name '*.py'"),
    *bash("git status", "git diff HEAD~1", "git log --oneline -5", "git show HEAD:README.md", "git branch"),
]
ASKS = [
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


@pytest.fixture(scope="module")
def desk(tmp_path_factory, admin):
    machine = Machine(tmp_path_factory.mktemp("preset"), coding_agent(admin))
    for name in ["README.md", "src/main.py", ".env", "server.pem", ".git/config", "../outside.txt"]:
        machine.write(name)
    links = {"inner-link": "README.md", "secret-link": ".env", "out": "..", "dangling": "../new.txt", "loop": "loop"}
    for name, target in links.items():
        (machine.project / name).symlink_to(target)
    yield machine
    machine.close()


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


def test_the_home_folder_is_no_workspace(desk):
    assert verdict(desk, "Read", {"file_path": "outside.txt"}, cwd=str(desk.home)) == "asks 1"


def test_the_workspace_does_not_follow_the_agents_cd(machine, coder):
    elsewhere = {"cwd": str(machine.home / "elsewhere")}
    machine.variables["CLAUDE_PROJECT_DIR"] = str(machine.project)
    assert verdict(machine, "Write", {"file_path": "a"}, **elsewhere) == "asks 1"
    assert verdict(machine, "Write", {"file_path": "{project}/a"}, **elsewhere) == "free"
