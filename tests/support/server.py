"""The real binary, on a loopback port and a data folder of its own."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

PASSWORD = "a long password for tests"


def binary() -> str:
    path = os.environ.get("TWOKEY_TEST_BINARY")
    if not path:
        raise RuntimeError("Name the binary in TWOKEY_TEST_BINARY, or use tests/run.")
    return os.path.abspath(path)


def environment(**variables: str) -> dict[str, str]:
    """For a child process. The developer's own settings must not point a test at a real server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TWOKEY_")} | variables


def eventually(look: Callable[[], T | None], what: str) -> T:
    """Returns the first true value. The limit only ends a test that would hang."""
    limit = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < limit, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def freeze(process: subprocess.Popen) -> None:
    """Returns once all its threads have stopped, which on a busy machine is well after the signal."""
    process.send_signal(signal.SIGSTOP)
    _, status = os.waitpid(process.pid, os.WUNTRACED)
    assert os.WIFSTOPPED(status)


class Server:
    def __init__(self, folder: Path, config: str = "", **variables: str) -> None:
        """`config` is the text of its settings file."""
        self.url = ""
        self._config = folder / "twokey.toml"
        self._config.write_text(config)
        self.variables = variables
        self.log = folder / "server.log"
        self.data = folder / "data"
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Started again, it keeps its port and its data."""
        listen = self.url.removeprefix("http://") or "127.0.0.1:0"
        with self.log.open("w") as log:
            self._process = process = subprocess.Popen(
                [binary(), "serve", "--listen", listen, "--data", self.data, "--config", self._config],
                env=environment(TWOKEY_ADMIN_PASSWORD=PASSWORD, **self.variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

        def address() -> re.Match[str] | None:
            assert process.poll() is None, f"Twokey stopped:\n{self.log.read_text()}"
            return re.search(r"Twokey is running at (\S+)\n", self.log.read_text())

        printed = eventually(address, "the server to start")[1]
        self.url = self.url or printed

    def stop(self) -> int:
        """With SIGTERM. Returns its exit code."""
        assert self._process
        self._process.terminate()
        return self._process.wait(60)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
