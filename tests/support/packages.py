"""The Python and the TypeScript package behind one interface, which has the Python package's names."""

import asyncio
import functools
import inspect
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

import twokey
from twokey import Call, Conversation, Settings

from .callers import Json
from .node import PACKAGE, Js, JsError, Node


def done() -> str:
    return "done"


def _within(conversation: Conversation | None) -> Any:
    return twokey.conversation(**asdict(conversation)) if conversation else nullcontext()


class PythonPackage:
    source = "twokey-python"
    # A program that waits for `mail.send`. One that is started in the background inherits an ignored SIGINT.
    waiting_program = (
        sys.executable,
        "-c",
        f"import signal, sys; sys.path.insert(0, {str(Path(twokey.__file__).parents[1])!r}); import twokey\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "twokey.Client().run(twokey.Call('mail.send'), lambda: print('ran'))",
    )

    def __init__(self, ran: list[Any], caplog: pytest.LogCaptureFixture) -> None:
        caplog.set_level("INFO", "twokey")
        self._ran, self._caplog = ran, caplog

    @property
    def log(self) -> str:
        return self._caplog.text

    def pick(self, python: Any, _javascript: str) -> Any:
        return python

    def run(self, call: Any, action: Callable[[], Any] = done, conversation: Any = None, **settings: Any) -> Any:
        with _within(conversation):
            return self._run(Settings(**settings), call, lambda: self._ran.append(call) or action())

    def approve(
        self, call: Call, conversation: Any = None, resume_key: Any = None, check_edit: Any = None, **settings: Any
    ) -> Any:
        with _within(conversation):
            return self._approve(Settings(**settings), call, resume_key=resume_key, check_edit=check_edit)

    def guard(self, function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        """The result takes its arguments by name."""
        return twokey.guard(**options)(function)

    def _run(self, settings: Settings, call: Any, action: Callable[[], Any]) -> Any:
        return twokey.Client(settings).run(call, action)

    def _approve(self, settings: Settings, call: Call, **options: Any) -> Any:
        return twokey.Client(settings).approve(call, **options)


class AsyncPythonPackage(PythonPackage):
    aborted = asyncio.CancelledError

    def abort(self) -> None:
        self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def guard(self, function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        @functools.wraps(function)
        async def awaitable(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        guarded = twokey.guard(**options)(awaitable)
        return lambda **arguments: self._drive(guarded(**arguments))

    def _run(self, settings: Settings, call: Any, action: Callable[[], Any]) -> Any:
        async def awaitable() -> Any:
            return action()

        return self._drive(twokey.AsyncClient(settings).run(call, awaitable))

    def _approve(self, settings: Settings, call: Call, **options: Any) -> Any:
        return self._drive(twokey.AsyncClient(settings).approve(call, **options))

    def _drive(self, coroutine: Any) -> Any:
        async def main() -> Any:
            self._task = asyncio.current_task()
            return await coroutine

        return asyncio.run(main())


def _camel_case(fields: Any) -> Json:
    def rename(name: str) -> str:
        first, *rest = name.split("_")
        return first + "".join(map(str.title, rest))

    named = vars(fields) if is_dataclass(fields) else fields
    return {rename(name): value for name, value in named.items() if value is not None}


def _files(evidence: Any) -> list[Any]:
    return [_camel_case(file) if is_dataclass(file) else file for file in evidence]


def _call(call: Call) -> Json:
    return _camel_case(call) | {"evidence": _files(call.evidence)}


class TypeScriptPackage:
    source = "twokey-typescript"
    waiting_program = ("node", str(PACKAGE / "tests/waiting.js"))
    aborted = JsError

    def __init__(self, ran: list[Any], node: Node) -> None:
        self._ran, self._node = ran, node
        self.abort = node.abort

    @property
    def log(self) -> str:
        return "\n".join(self._node.log)

    def pick(self, _python: Any, javascript: str) -> Js:
        return Js(javascript)

    def run(self, call: Call, action: Callable[[], Any] = done, conversation: Any = None, **settings: Any) -> Any:
        return self._node.call(
            "run",
            # Read anew each time, so that a change to the arguments reaches the other process.
            call=lambda: _call(call),
            action=lambda _: self._ran.append(call) or action(),
            conversation=conversation and _camel_case(conversation),
            settings=_camel_case(settings),
        )

    def approve(
        self, call: Call, conversation: Any = None, resume_key: Any = None, check_edit: Any = None, **settings: Any
    ) -> Any:
        permit = self._node.call(
            "approve",
            call=_call(call),
            conversation=conversation and _camel_case(conversation),
            options=_camel_case({"resume_key": resume_key, "check_edit": check_edit}),
            settings=_camel_case(settings),
        )
        return SimpleNamespace(
            edit=permit["edit"] and twokey.Edit(**permit["edit"]),
            comments=tuple(twokey.Comment(**comment) for comment in permit["comments"]),
            note=permit["note"],
        )

    def guard(self, function: Callable[..., Any], accepts_edits: bool = False, **options: Any) -> Callable[..., Any]:
        if accepts_edits:
            options["check_edit"] = lambda edited: inspect.signature(function).bind(**edited) and None
        if evidence := options.get("evidence"):
            options["evidence"] = lambda arguments: _files(evidence(arguments))
        return lambda **arguments: self._node.call(
            "guard", options=_camel_case(options), action=lambda given: function(**given), given=arguments
        )
