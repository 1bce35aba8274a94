import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from support.callers import Person
from support.machine import Machine
from support.model import Model
from support.review import MODEL_KEY, Bench
from support.server import Server


def toml(value) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {toml(inner)}" for name, inner in value.items()) + "}"
    return json.dumps(value)


@pytest.fixture(scope="session")
def model() -> Iterator[Model]:
    model = Model()
    yield model
    model.close()


@pytest.fixture(scope="session")
def reviewing_admin(model, tmp_path_factory) -> Iterator[Person]:
    """Of a shared server that is set up through its variables, with the default bounds."""
    variables = {
        "TWOKEY_REVIEWER_URL": model.url,
        "TWOKEY_REVIEWER_MODEL": "scripted",
        "TWOKEY_REVIEWER_KEY": MODEL_KEY,
    }
    server = Server(tmp_path_factory.mktemp("twokey"), **variables)
    try:
        server.start()
        yield Person(server, "admin")
    finally:
        server.kill()


@pytest.fixture
def bench(reviewing_admin, model, monkeypatch) -> Iterator[Bench]:
    """The reviewer advises on `advised`, never sees `lookup`, and decides the rest. `wire` needs two people."""
    bench = Bench(reviewing_admin, model)
    for name, value in bench.agent.variables.items():
        monkeypatch.setenv(name, value)
    yield bench
    # A failed test must not keep one of the shared server's places.
    for request in bench.agent.requests("reviewing"):
        bench.agent.api("requests/cancel", id=request["id"])


@pytest.fixture
def own_bench(model, tmp_path_factory) -> Iterator[Callable[..., Bench]]:
    """Makes a bench on a server of its own, with these keys under `[reviewer]`."""
    with ExitStack() as servers:

        def make(model=model, **settings) -> Bench:
            settings = {"url": model.url, "model": "scripted"} | settings
            lines = "".join(f"{name} = {toml(value)}\n" for name, value in settings.items())
            server = Server(tmp_path_factory.mktemp("twokey"), f"[reviewer]\n{lines}")
            servers.callback(server.kill)
            server.start()
            return Bench(Person(server, "admin"), model)

        yield make


@pytest.fixture
def machine(tmp_path, bench) -> Iterator[Machine]:
    machine = Machine(tmp_path, bench.agent)
    yield machine
    machine.close()
