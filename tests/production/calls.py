"""The steps of an approval, as bodies and as calls."""

from typing import Any

from support.callers import Agent, Json, Person

CALL = {"tool": "refund", "arguments": {"cents": 4200}}
FREE_CALL = {"tool": "lookup"}


def vote(request: Json, decision: str = "approve") -> Json:
    return {"id": request["id"], "request_hash": request["request_hash"], "decision": decision}


def spending(request: Json) -> Json:
    return {"id": request["id"], "call": request["call"]}


def ask(agent: Agent, **beside: Any) -> Json:
    return agent.api("requests/create", **{"call": CALL} | beside)


def approved(agent: Agent, person: Person, **beside: Any) -> Json:
    return person.approve(ask(agent, **beside))


def consume(agent: Agent, request: Json) -> str:
    return agent.api("requests/consume", **spending(request))["outcome"]
