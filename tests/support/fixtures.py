"""The fixtures of every Python test; pytest.ini loads them."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import pytest

from .callers import ASK, FREE, TWO_PEOPLE, Agent, Person
from .node import Driver, Node
from .relay import Relay
from .server import Server


def _serve(folder: Path) -> Iterator[Server]:
    server = Server(folder)
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in list(os.environ):
        if name.startswith(("TWOKEY_", "LANGSMITH_", "LANGCHAIN_")) and not name.startswith("TWOKEY_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """Shared by all tests, which keep apart by having an agent each."""
    yield from _serve(tmp_path_factory.mktemp("twokey"))


@pytest.fixture
def own_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """For a test that stops the server, or changes it for everyone."""
    yield from _serve(tmp_path_factory.mktemp("twokey"))


@pytest.fixture(scope="session")
def admin(server: Server) -> Person:
    return Person(server, "admin")


@pytest.fixture(scope="session")
def operator(admin: Person) -> Person:
    """A second voter."""
    return admin.person("operator")


@pytest.fixture
def agent(admin: Person, monkeypatch: pytest.MonkeyPatch) -> Agent:
    """A new agent, named in TWOKEY_URL and TWOKEY_KEY. `lookup` is free, `wire` needs two people, the rest one."""
    agent = admin.agent({"*": ASK, "lookup": FREE, "wire": TWO_PEOPLE})
    for name, value in agent.variables.items():
        monkeypatch.setenv(name, value)
    return agent


@pytest.fixture
def relay(server: Server, agent: Agent, monkeypatch: pytest.MonkeyPatch) -> Iterator[Relay]:
    """Takes the server's place in TWOKEY_URL."""
    relay = Relay(server)
    monkeypatch.setenv("TWOKEY_URL", relay.url)
    yield relay
    relay.close()


@pytest.fixture
def background() -> Callable[..., Future[Any]]:
    """Calls a function on a thread that cannot keep a failed run from ending."""

    def start(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def work() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future

    return start


@pytest.fixture
def ran() -> list[Any]:
    """What the tools under test were called with."""
    return []


@pytest.fixture(scope="session")
def _idle_drivers() -> Iterator[list[Driver]]:
    idle: list[Driver] = []
    yield idle
    for driver in idle:
        driver.close()


@pytest.fixture
def node(_idle_drivers: list[Driver], tmp_path_factory: pytest.TempPathFactory) -> Iterator[Node]:
    """The TypeScript package."""
    node = Node(_idle_drivers, tmp_path_factory.getbasetemp())
    yield node
    node.close()
