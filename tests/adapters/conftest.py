import socket
from collections.abc import Callable, Iterator

import pytest

from adapters.gateway import Gateway
from support.callers import ASK, FREE, Agent
from support.host import Host
from support.machine import Machine, coding_agent


@pytest.fixture
def machine(tmp_path, agent) -> Iterator[Machine]:
    machine = Machine(tmp_path, agent)
    yield machine
    machine.close()


@pytest.fixture
def coder(machine, admin) -> Agent:
    """Gives the machine the key of an agent that follows the template for coding agents."""
    return machine.use(coding_agent(admin))


@pytest.fixture
def start_host(machine, coder, closed_url) -> Iterator[Callable[[type[Host]], Host]]:
    """Sets up a real coding agent with the hook installed. Codex and Gemini skip it until `trust()` is called."""
    started = []

    def start(driver):
        started.append(driver(machine, closed_url))
        started[-1].install()
        return started[-1]

    yield start
    # A hook that still waits would outlive its host.
    for request in coder.requests("pending_approval"):
        coder.api("requests/cancel", id=request["id"])
    for host in started:
        host.close()


@pytest.fixture
def mcp_agent(admin) -> Agent:
    """`lookup` is free, and the rest need one person."""
    return admin.agent({"*": ASK | {"interface": "mcp"}, "lookup": FREE | {"interface": "mcp"}})


@pytest.fixture
def start_gateway(mcp_agent, tmp_path) -> Iterator[Callable[..., Gateway]]:
    started = []

    def start(*options, **variables):
        started.append(Gateway(tmp_path / f"record-{len(started)}", options, mcp_agent.variables | variables))
        return started[-1]

    yield start
    for gateway in started:
        try:
            gateway.close()
        finally:
            gateway.process.kill()


@pytest.fixture
def closed_url() -> Iterator[str]:
    """A port that refuses connections, held so that nothing else can come to listen on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def silent_url() -> Iterator[str]:
    """A port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as held:
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
