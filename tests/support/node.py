"""Calls into the TypeScript package, through the driver in its tests folder."""

import json
import os
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import twokey

from .callers import Json

PACKAGE = Path(__file__).parents[2] / "sdk/typescript"
REFUSALS = {refusal.kind: refusal for refusal in twokey.NotRun.__subclasses__()}


@dataclass(frozen=True)
class Js:
    """An expression, for a value that JSON cannot carry. Dates and bigints come back as one too."""

    source: str


class JsError(Exception):
    """Any error but a refusal, which is raised as the Python package's."""


class Driver:
    """One process, which serves one call at a time."""

    def __init__(self, home: Path) -> None:
        assert (PACKAGE / "dist").exists(), f"Run `npm ci` and `npm run build` in {PACKAGE}, or use tests/run."
        self._process = subprocess.Popen(
            ["node", PACKAGE / "tests/driver.js"],
            env={"PATH": os.environ["PATH"], "HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self._writing = threading.Lock()

    def call(self, name: str, arguments: Json, log: list[str]) -> Json:
        """Functions among the arguments become async functions that call back."""
        callbacks: list[Callable[..., Any]] = []

        def encode(value: object) -> Json:
            if isinstance(value, Js):
                return {"$js": value.source}
            assert callable(value), f"{value!r} cannot be sent to Node.js"
            callbacks.append(value)
            return {"$callback": len(callbacks) - 1}

        variables = {name: value for name, value in os.environ.items() if name.startswith("TWOKEY_")}
        self.send({"name": name, "arguments": arguments, "variables": variables}, encode)
        for line in self._process.stdout:
            message = json.loads(line, object_hook=lambda fields: Js(fields["$js"]) if "$js" in fields else fields)
            if "log" in message:
                log.append(message["log"])
            elif "callback" in message:
                try:
                    answer = {"value": callbacks[message["callback"]](*message["arguments"])}
                except Exception as error:
                    answer = {"error": str(error)}
                self.send({"answers": message["id"], **answer}, encode)
            else:
                return message
        raise AssertionError(f"The driver ended with {self._process.wait()}.")

    def send(self, message: Json, encode: Callable[[object], Json] | None = None) -> None:
        with self._writing:
            print(json.dumps(message, default=encode), file=self._process.stdin, flush=True)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()


class Node:
    """One test's use of the drivers. Idle ones serve later tests, since a framework takes a second to import."""

    def __init__(self, idle: list[Driver], home: Path) -> None:
        self.log: list[str] = []
        self._idle, self._home = idle, home
        self._busy: list[Driver] = []

    def call(self, name: str, /, **arguments: Any) -> Any:
        try:
            driver = self._idle.pop()
        except IndexError:
            driver = Driver(self._home)
        self._busy.append(driver)
        end = driver.call(name, arguments, self.log)
        self._busy.remove(driver)
        self._idle.append(driver)
        if refusal := end.get("refusal"):
            raise REFUSALS[refusal["kind"]](refusal["reason"], refusal["requestId"], refusal["url"])
        if "error" in end:
            error = JsError(end["error"])
            if end.get("note"):
                error.add_note(end["note"])
            raise error
        return end.get("value")

    def abort(self) -> None:
        """Aborts the signal of each call that is under way."""
        for driver in list(self._busy):
            driver.send({"abort": True})

    def close(self) -> None:
        for driver in self._busy:
            driver.close()
