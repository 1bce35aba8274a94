#!/usr/bin/env python3
"""Installs each file that .ci/package has built into a clean place, and runs a first approval with it."""

import argparse
import hashlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
Variables = dict[str, str]

ROOT = Path(__file__).resolve().parents[1]
PATIENCE_SECONDS = 60
INSTALL_SECONDS = 600

# Each guarded call makes this file, which shows whether it has run.
PROOF = "ran"
PYTHON_AGENT = f"""
import pathlib, twokey

@twokey.guard(tool="touch")
def touch(path):
    pathlib.Path(path).touch()

touch("{PROOF}")
"""
NODE_AGENT = f"""
import {{ writeFileSync }} from "node:fs";
import {{ guard }} from "twokey";

await guard({{ tool: "touch" }}, ({{ path }}) => writeFileSync(path, ""))({{ path: "{PROOF}" }});
"""


class Failure(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=INSTALL_SECONDS, **options
    )
    require(done.returncode == 0, f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


@dataclass
class Release:
    version: str
    archive: Path
    server_wheel: Path
    agent_wheel: Path
    python_wheel: Path
    npm_tarball: Path

    @classmethod
    def read(cls, dist: Path) -> "Release":
        """Fails if a file is missing, damaged or of another version, or if one would go unchecked."""
        unclaimed = set(dist.iterdir())

        def claim(pattern: str) -> Path:
            found = list(dist.glob(pattern))
            require(len(found) == 1, f"expected one {pattern} in {dist}, and found {len(found)}")
            file, checksum = found[0], dist / f"{found[0].name}.sha256"
            line = f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
            require(checksum.read_text() == line, f"{file.name} does not match its checksum")
            unclaimed.difference_update({file, checksum})
            return file

        server_wheel = claim("twokey_server-*.whl")
        version = server_wheel.name.split("-")[1]
        release = cls(
            version=version,
            archive=claim(f"twokey-{version}-*.tar.gz"),
            server_wheel=server_wheel,
            agent_wheel=claim(f"twokey_agent-{version}-*.whl"),
            python_wheel=claim(f"twokey-{version}-py3-none-any.whl"),
            npm_tarball=claim(f"twokey-{version}.tgz"),
        )
        require(not unclaimed, f"nothing checks {', '.join(sorted(file.name for file in unclaimed))}")
        return release


@dataclass
class Job:
    process: subprocess.Popen[bytes]
    log: Path

    def report(self, what: str) -> str:
        return f"{self.process.args!r} {what}:\n{self.log.read_text()}"

    def until(self, look: Callable[[], T | None], what: str) -> T:
        limit = time.monotonic() + PATIENCE_SECONDS
        while not (found := look()):
            require(self.process.poll() is None, self.report(f"ended before {what}"))
            require(time.monotonic() < limit, self.report(f"never got as far as {what}"))
            time.sleep(0.05)
        return found

    def printed(self, pattern: str, what: str) -> str:
        return self.until(lambda: re.search(pattern, self.log.read_text()), f"printing {what}")[1]

    def finish(self) -> str:
        require(self.process.wait(PATIENCE_SECONDS) == 0, self.report("failed"))
        return self.log.read_text()


class Computer:
    """A new home folder, and none of the caller's variables, so that only what was installed can be found."""

    def __init__(self, scratch: Path, programs: Path) -> None:
        self.home = Path(tempfile.mkdtemp(dir=scratch))
        self.project = self.home / "project"
        self.project.mkdir()
        self.variables = {"HOME": str(self.home), "PATH": f"{programs}:/usr/bin:/bin"}

    def run(self, *command: str) -> str:
        return run(*command, cwd=self.project, env=self.variables)

    @contextmanager
    def start(self, *command: str, stdin: str = "", **variables: str) -> Iterator[Job]:
        files = Path(tempfile.mkdtemp(dir=self.home))
        (files / "input").write_text(stdin)
        with (files / "input").open() as source, (files / "log").open("w") as log:
            process = subprocess.Popen(
                command,
                cwd=self.project,
                env=self.variables | variables,
                stdin=source,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield Job(process, files / "log")
        finally:
            if process.poll() is None:
                # The whole group, since a hook runs under a shell.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


class Console:
    """A server, as its first admin."""

    def __init__(self, url: str, password: str) -> None:
        self.url = url
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        self.api("auth/login", username="admin", password=password)

    def fetch(self, path: str, body: bytes | None = None) -> bytes:
        request = urllib.request.Request(self.url + path, body, {"Content-Type": "application/json"})
        try:
            with self._http.open(request, timeout=PATIENCE_SECONDS) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            raise Failure(f"{path} answered {error.code}: {error.read().decode()}") from None

    def api(self, operation: str, /, **body: Any) -> Json:
        return dict(json.loads(self.fetch(f"/api/v1/{operation}", json.dumps(body).encode())))

    def waiting(self, job: Job) -> Json:
        requests: list[Json] = job.until(lambda: self.api("requests/list", state="pending_approval")["items"], "asking")
        return requests[0]

    def approve(self, request: Json) -> None:
        self.api("requests/vote", id=request["id"], request_hash=request["request_hash"], decision="approve")

    def add_agent(self, tool: str) -> Variables:
        agent = self.api(
            "agents/create",
            code=f"BOT_{secrets.token_hex(4).upper()}",
            name="First agent",
            purpose="Tries out an installation",
            autonomy="low_risk_automatic",
            environments=["development"],
            domains=["general"],
        )
        terms = {"action": "execute", "risk": "medium", "requires_approval": True}
        self.api("grants/create", agent_id=agent["id"], tool=tool, domain="general", environment="development", **terms)
        self.api(
            "agents/transition", agent_id=agent["id"], expected_version=agent["version"], action="activate", reason="Go"
        )
        return {
            "TWOKEY_URL": self.url,
            "TWOKEY_KEY": self.api("keys/create", agent_id=agent["id"], name="first")["key"],
        }


@contextmanager
def serve(computer: Computer) -> Iterator[Console]:
    password = secrets.token_hex(16)
    with computer.start("twokey", "--listen", "127.0.0.1:0", TWOKEY_ADMIN_PASSWORD=password) as server:
        console = Console(server.printed(r"Twokey is running at (\S+)\n", "its address"), password)
        assets = re.search(r"/assets/\w+/", console.fetch("/").decode())
        require(assets and console.fetch(f"{assets[0]}app_bg.wasm").startswith(b"\0asm"), "it serves no pages")
        yield console


def first_approval(console: Console, computer: Computer, *command: str, **variables: str) -> None:
    proof = computer.project / PROOF
    with computer.start(*command, **variables) as job:
        request = console.waiting(job)
        require(not proof.exists(), job.report("ran before it was approved"))
        console.approve(request)
        job.finish()
        require(proof.exists(), job.report("did not run once it was approved"))
        state = console.api("requests/get", id=request["id"])["state"]
        require(state == "executed", job.report(f"left its request {state}"))


def hook_approval(console: Console, computer: Computer, program: str) -> None:
    """Runs the hook as Claude Code would, since the settings name the program by its installed path."""
    computer.run(program, "hook", "install", "claude-code")
    settings = json.loads((computer.home / ".claude/settings.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "chat",
        "cwd": str(computer.project),
        "tool_name": "Bash",
        "tool_input": {"command": "./deploy.sh"},
        "tool_use_id": "call-1",
    }
    with computer.start("sh", "-c", command, stdin=json.dumps(event)) as hook:
        console.approve(console.waiting(hook))
        require(re.search(r'"permissionDecision": ?"allow"', hook.finish()), hook.report("did not allow the call"))


class Checks:
    def __init__(self, release: Release, scratch: Path) -> None:
        self.release = release
        self.scratch = scratch
        run("tar", "-xzf", release.archive, "-C", scratch)
        self.unpacked = scratch / release.archive.name.removesuffix(".tar.gz")
        self.installers = self.python_with("installers", "-c", ROOT / "packaging/requirements.txt", "uv", "pipx")

    def python_with(self, name: str, *packages: str | Path) -> Path:
        run(sys.executable, "-m", "venv", self.scratch / name)
        run(self.scratch / name / "bin/python", "-m", "pip", "install", *packages)
        return self.scratch / name / "bin"

    def program(self, folder: Path, program: str) -> None:
        """The README's first approval, and then one through the hook."""
        require((folder / program).is_file(), f"{program} was not installed")
        computer = Computer(self.scratch, folder)
        version = computer.run(program, "--version").strip()
        require(version == f"{program} {self.release.version}", f"the program calls itself {version}")
        with serve(Computer(self.scratch, folder if program == "twokey" else self.unpacked)) as console:
            with computer.start(program, "login", console.url, "--no-hooks") as login:
                code = login.printed(r"\n +([A-Z]{4}-[A-Z]{4})\n", "a code")
                console.api("devices/vote", user_code=code, decision="approve")
                login.finish()
            first_approval(console, computer, program, "exec", "--", "sh", "-c", f"echo > {PROOF}")
            hook_approval(console, computer, program)

    def archive(self) -> None:
        for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs/twokey.service"]:
            require((self.unpacked / name).is_file(), f"the archive lacks {name}")
        for program in ["twokey", "twokey-agent"]:
            self.program(self.unpacked, program)

    def wheel(self, wheel: Path, program: str, installer: str) -> None:
        place = Path(tempfile.mkdtemp(dir=self.scratch))
        folders = {
            "UV_TOOL_DIR": "tools",
            "UV_TOOL_BIN_DIR": "bin",
            "UV_CACHE_DIR": "cache",
            "PIPX_HOME": "tools",
            "PIPX_BIN_DIR": "bin",
            "PIPX_MAN_DIR": "man",
        }
        variables = os.environ | {name: str(place / folder) for name, folder in folders.items()}
        command = ["tool", "install"] if installer == "uv" else ["install"]
        run(self.installers / installer, *command, "--python", sys.executable, wheel, cwd=place, env=variables)
        installed = os.listdir(place / "bin")
        require(installed == [program], f"it installed {installed}, where only {program} belongs")
        self.program(place / "bin", program)

    def sdk(self, computer: Computer, *command: str) -> None:
        with serve(Computer(self.scratch, self.unpacked)) as console:
            first_approval(console, computer, *command, **console.add_agent("touch"))

    def python(self) -> None:
        computer = Computer(self.scratch, self.python_with("python", self.release.python_wheel))
        self.sdk(computer, "python", "-I", "-c", PYTHON_AGENT)

    def npm(self) -> None:
        require(shutil.which("npm"), "please install Node.js 20 or later")
        # A version manager's shim would not find Node.js from the new home folder.
        node = Path(run("node", "--print", "process.execPath").strip())
        computer = Computer(self.scratch, node.parent)
        (computer.project / "package.json").write_text("{}")
        (computer.project / "agent.mjs").write_text(NODE_AGENT)
        run("npm", "install", "--no-audit", "--no-fund", self.release.npm_tarball, cwd=computer.project)
        self.sdk(computer, "node", "agent.mjs")


@contextmanager
def step(name: str) -> Iterator[None]:
    print(f"{name} ... ", end="", flush=True)
    try:
        yield
    except (Failure, OSError, subprocess.TimeoutExpired) as error:
        print("FAILED", flush=True)
        sys.exit(str(error))
    print("ok")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    built = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "dist"
    parser.add_argument("folder", nargs="?", type=Path, default=built, help="where the files are (%(default)s)")
    dist = parser.parse_args().folder.resolve()

    with tempfile.TemporaryDirectory(prefix="twokey-check-") as scratch:
        with step("Names and checksums"):
            release = Release.read(dist)
        with step("Unpacking, and getting uv and pipx"):
            checks = Checks(release, Path(scratch).resolve())
        with step(release.archive.name):
            checks.archive()
        for wheel, program in [(release.server_wheel, "twokey"), (release.agent_wheel, "twokey-agent")]:
            for installer in ["uv", "pipx"]:
                with step(f"{wheel.name}, with {installer}"):
                    checks.wheel(wheel, program, installer)
        with step(release.python_wheel.name):
            checks.python()
        with step(release.npm_tarball.name):
            checks.npm()


if __name__ == "__main__":
    main()
