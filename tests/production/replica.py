"""A Twokey process with any options, which may share its database with others."""

import copy
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from production.port import Port
from support.callers import Caller
from support.server import PASSWORD, Server, binary, environment, eventually

C = TypeVar("C", bound=Caller)

KEYS = {
    "TWOKEY_SIGNING_KEY": "a signing key that all replicas of a test share",
    "TWOKEY_CREDENTIAL_SECRET": "a credential secret that all replicas of a test share",
}


def on(server: Server, caller: C) -> C:
    """The same caller, with the same cookie or token, at another process."""
    moved = copy.copy(caller)
    moved.server = server
    return moved


def twokey(*arguments: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
    return subprocess.run([binary(), *arguments], env=environment(**variables), timeout=300, **options)


class Replica(Server):
    def __init__(self, folder: Path, options: Sequence[str | Path], config: str, **variables: str) -> None:
        super().__init__(folder, config, **{"TWOKEY_ADMIN_PASSWORD": PASSWORD} | variables)
        self.port, self.options = Port(), list(options)
        self.url = f"{'https' if '--tls-cert' in options else 'http'}://127.0.0.1:{self.port.number}"
        # A command to run it under.
        self.wrapper: list[str | Path] = []

    def launch(self) -> None:
        listen = f"127.0.0.1:{self.port.number}"
        serve = [binary(), "serve", "--listen", listen, "--data", self.data, "--config", self._config, *self.options]
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [*self.wrapper, *serve],
                env=environment(**self.variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process
        return self._process

    def says(self, pattern: str) -> re.Match[str]:
        def look() -> re.Match[str] | None:
            assert self.process.poll() is None, f"Twokey stopped:\n{self.log.read_text()}"
            return re.search(pattern, self.log.read_text())

        return eventually(look, repr(pattern))

    def ready(self) -> None:
        self.says("Twokey is running at")

    def start(self) -> None:
        self.launch()
        self.ready()

    def refusal(self) -> str:
        """What it says as it refuses to start."""
        self.launch()
        eventually(lambda: self.process.poll() is not None or "is running at" in self.log.read_text(), "a refusal")
        assert self.process.poll() == 1, self.log.read_text()
        return self.log.read_text()

    def megabytes(self, measure: str = "VmHWM") -> float:
        """Of resident memory; by default the most that it has had."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{measure}:\s+(\d+) kB", status)[0]) / 1024

    def sockets(self) -> int:
        """Connections to its port that it has not closed."""
        rows = (line.split() for line in Path(f"/proc/{self.process.pid}/net/tcp").read_text().splitlines())
        established, half_closed = "01", "08"
        return sum(row[1].endswith(f":{self.port.number:04X}") and row[3] in {established, half_closed} for row in rows)
