"""People and agents, as callers of the API."""

import functools
import uuid
from typing import Any

import httpx

from .server import PASSWORD, Server, eventually

Json = dict[str, Any]

# What `Person.agent` grants unless told otherwise.
ASK = {"action": "execute", "risk": "medium", "requires_approval": True}
FREE = {"action": "execute", "risk": "low", "requires_approval": False}
TWO_PEOPLE = {"action": "execute", "risk": "high", "requires_approval": True}

_tls = functools.cache(httpx.create_ssl_context)


class Caller:
    def __init__(self, server: Server, **headers: str) -> None:
        self.server = server
        # No connection is kept, so none goes stale when a test restarts the server.
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(headers=headers, timeout=70, limits=limits, verify=_tls(), trust_env=False)

    def api(self, operation: str, /, **body: Any) -> Json:
        response = self.http.post(f"{self.server.url}/api/v1/{operation}", json=body)
        assert response.status_code == 200, f"{operation}: {response.text}"
        return response.json()


class Agent(Caller):
    def __init__(self, server: Server, agent_id: str, key: str) -> None:
        super().__init__(server, Authorization=f"Bearer {key}")
        self.id = agent_id
        self.key = key
        self.variables = {"TWOKEY_URL": server.url, "TWOKEY_KEY": key}

    def requests(self, state: str | None = None) -> list[Json]:
        """Oldest first."""
        return self.api("requests/list", state=state, limit=500)["items"][::-1]

    def states(self) -> list[str]:
        return [request["state"] for request in self.requests()]

    def request(self, state: str = "pending_approval") -> Json:
        """Waits until a request is in this state, and returns the oldest."""
        return eventually(lambda: self.requests(state), f"a request that is {state}")[0]


class Person(Caller):
    """Signed in by cookie, so able to vote."""

    def __init__(self, server: Server, username: str) -> None:
        super().__init__(server)
        self.username = username
        self.api("auth/login", username=username, password=PASSWORD)

    def person(self, *roles: str) -> "Person":
        username = f"person-{uuid.uuid4().hex[:8]}"
        self.api("users/create", username=username, password=PASSWORD, roles=roles or ["operator"])
        return Person(self.server, username)

    def agent(self, grants: dict[str, Json] | None = None, **definition: Any) -> Agent:
        """An active agent with a key. `grants` maps tools to their terms; by default every tool asks one person."""
        defaults = {
            "code": f"BOT_{uuid.uuid4().hex[:12]}",
            "name": "Test agent",
            "purpose": "Takes part in a test",
            "autonomy": "low_risk_automatic",
            "environments": ["development"],
            "domains": ["general"],
        }
        agent = self.api("agents/create", **defaults | definition)
        for tool, terms in (grants or {"*": ASK}).items():
            self.grant(agent["id"], tool, **terms)
        self.api(
            "agents/transition", agent_id=agent["id"], expected_version=agent["version"], action="activate", reason="Go"
        )
        return Agent(self.server, agent["id"], self.api("keys/create", agent_id=agent["id"], name="test")["key"])

    def grant(self, agent_id: str, tool: str, **terms: Any) -> Json:
        defaults = {"domain": "general", "environment": "development", **ASK}
        return self.api("grants/create", agent_id=agent_id, tool=tool, **defaults | terms)

    def propose(self, operation: str, /, **body: Any) -> Json:
        """Asks for a change that needs another admin, and returns its proposal."""
        response = self.http.post(f"{self.server.url}/api/v1/{operation}", json=body)
        assert response.status_code == 409, f"{operation}: {response.text}"
        error = response.json()["error"]
        assert error["code"] == "proposed", error
        return self.api("proposals/get", id=error["proposal_id"])

    def approve(self, request: Json, **vote: Any) -> Json:
        return self._vote(request, decision="approve", **vote)

    def deny(self, request: Json, comment: str | None = None) -> Json:
        return self._vote(request, decision="deny", comment=comment)

    def _vote(self, request: Json, **vote: Any) -> Json:
        return self.api("requests/vote", id=request["id"], request_hash=request["request_hash"], **vote)
