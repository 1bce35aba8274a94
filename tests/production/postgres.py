"""A PostgreSQL cluster of the tests' own."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Any

from production.port import Port
from support.server import eventually


def program(name: str) -> Path:
    folder = os.environ.get("TWOKEY_TEST_POSTGRES_BIN")
    if not folder:
        raise RuntimeError("Name the folder that holds initdb in TWOKEY_TEST_POSTGRES_BIN, or use tests/run.")
    # Only some of the programs may be linked into that folder.
    return (Path(folder) / "initdb").resolve().with_name(name)


def psql(url: str) -> list[str | Path]:
    return [program("psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "-vON_ERROR_STOP=1", url]


def sql(url: str, statement: str) -> list[str]:
    done = subprocess.run([*psql(url), "--command", statement], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


class Postgres:
    def __init__(self) -> None:
        self._folder, self._port = Path(tempfile.mkdtemp(prefix="twokey-postgres.", dir="/tmp")), Port()
        self._process: subprocess.Popen[bytes] | None = None
        self._how: dict[str, Any] = {"cwd": "/"}
        # PostgreSQL refuses to run as root.
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["--auth=trust", "--username=twokey", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([program("initdb"), *options, self._folder], check=True, stdout=subprocess.DEVNULL, **self._how)

    def _url(self, database: str) -> str:
        return f"postgres://twokey@127.0.0.1:{self._port.number}/{database}"

    def _library_without_timers(self) -> Path:
        library = self._folder / "without-timers.so"
        source = b"int setitimer(int which, const void *new, void *old) { return 0; }"
        subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-o", library, "-"], input=source, check=True)
        library.chmod(0o755)
        return library

    def start(self, **variables: str) -> None:
        if "LD_PRELOAD" in variables:
            # Under libfaketime a signal handler can get the true time, and would take any time-out for over.
            variables["LD_PRELOAD"] += f":{self._library_without_timers()}"
        # The tests kill processes and never the machine, so nothing depends on fsync.
        settings = [f"port={self._port.number}", "listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        command = [program("postgres"), "-D", self._folder, *(f"--{each}" for each in settings)]
        log = self._folder / "server.log"
        with log.open("w") as out:
            process = subprocess.Popen(command, stdout=out, stderr=out, env=os.environ | variables, **self._how)
        self._process = process

        def is_ready() -> bool:
            assert process.poll() is None, log.read_text()
            return subprocess.run([program("pg_isready"), "--quiet", "-d", self._url("postgres")]).returncode == 0

        eventually(is_ready, "PostgreSQL to start")

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """After SIGQUIT it has to recover, as after a crash."""
        if self._process:
            self._process.send_signal(how)
            self._process.wait(60)
            self._process = None

    def reset(self) -> None:
        """Leaves it running, without the databases of earlier tests."""
        if not self._process:
            self.start()
        for name in sql(self._url("postgres"), "SELECT datname FROM pg_database WHERE datname LIKE 'test%'"):
            sql(self._url("postgres"), f"DROP DATABASE {name} WITH (FORCE)")

    def database(self) -> str:
        """The URL of a new, empty one."""
        name = f"test_{uuid.uuid4().hex}"
        sql(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def close(self) -> None:
        self.stop(signal.SIGQUIT)
        self._port.close()
        shutil.rmtree(self._folder)
