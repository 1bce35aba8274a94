import asyncio

import pytest

from twokey import AsyncClient, Client, Settings


@pytest.fixture
def ran():
    """What the tools under test were called with."""
    return []


@pytest.fixture(params=["sync", "async"])
def run(request, ran):
    """Puts a call through one client or the other."""

    def run(call, action=lambda: "done", **settings):
        def tool():
            ran.append(call)
            return action()

        async def async_tool():
            return tool()

        if request.param == "sync":
            return Client(Settings(**settings)).run(call, tool)
        return asyncio.run(AsyncClient(Settings(**settings)).run(call, async_tool))

    return run
