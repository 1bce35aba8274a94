"""An agent whose calls are reviewed, with the scripted model's side of the talk."""

import uuid
from typing import Any

from .callers import ASK, FREE, TWO_PEOPLE, Json, Person
from .listener import Held, Reply
from .model import Model, inspect, verdict
from .server import eventually

MODEL_KEY = "a-key-for-the-scripted-model"
DECIDE = ASK | {"review": "decide"}
GRANTS = {
    "*": DECIDE,
    "advised": FREE | {"review": "advise"},
    "wire": TWO_PEOPLE | {"review": "decide"},
    "lookup": FREE,
}
# Commands, by how their evidence is rated.
COMPLETE, REVIEWABLE, INCOMPLETE = "ls build", "rm -r $(cat list)", "sh missing.sh"


def standing(request: Json) -> tuple[str, str]:
    return request["state"], request["reason_code"]


def fault(request: Json) -> str:
    return request["review"]["case"]["answer"]["fault"]["kind"]


class Bench:
    def __init__(self, admin: Person, model: Model, grants: dict[str, Json] = GRANTS, **definition: Any) -> None:
        name = f"Agent {uuid.uuid4().hex}"
        self.admin, self.agent = admin, admin.agent(grants, name=name, **definition)
        self.replies, self.turns = model.scripts[name].replies, model.scripts[name].turns

    def ask(self, *replies: Reply | Held | None, tool: str = "shell", command: str = COMPLETE, **beside: Any) -> Json:
        self.replies.extend(replies)
        return self.agent.api("requests/create", call={"tool": tool, "arguments": {"command": command}}, **beside)

    def review(self, *replies: Reply | Held | None, **request: Any) -> Json:
        """Asks, and returns the request once its review has ended."""
        return self.finished(self.ask(*replies, **request))

    def hold(self, reply: Reply, **request: Any) -> tuple[Json, Held]:
        """Asks, and returns once the model has the call."""
        held = Held(reply)
        made = self.ask(held, **request)
        held.wait()
        return made, held

    def inspected(self, script: str, **request: Any) -> tuple[str, str]:
        """Runs a script for a model that then allows. Returns its result and its output."""
        reviewed = self.review(inspect(script), verdict(), **request)
        told = self.turns[-1].inspection
        assert reviewed["review"]["case"]["inspection"]["result"] == told["result"]
        if told["result"] != "succeeded":
            assert standing(reviewed) == ("denied", "inspection_incomplete")
        return told["result"], told["output"]

    def get(self, request: Json) -> Json:
        return self.agent.api("requests/get", id=request["id"])

    def finished(self, request: Json) -> Json:
        eventually(lambda: self.get(request)["review"]["finished_at"], "the review to end")
        return self.get(request)

    def consume(self, request: Json) -> str:
        return self.agent.api("requests/consume", id=request["id"], call=request["call"])["outcome"]

    def escalate(self, session: str) -> None:
        self.agent.api("sessions/signal", session=session, turn="1", kind="prompt_injection", severity="medium")

    def console(self, route: str, **body: Any) -> Json:
        response = self.admin.http.post(f"{self.admin.server.url}/api/console/{route}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def files(self, request: Json) -> list[Json]:
        """As its card shows them."""
        return self.console("card", id=request["id"])["facts"]["evidence"]
