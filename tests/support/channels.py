"""An agent, and channels that hear only of it."""

import uuid
from typing import Any, TypeVar

from .callers import ASK, FREE, TWO_PEOPLE, Json, Person
from .receivers import Receiver
from .server import Server, eventually

R = TypeVar("R", bound=Receiver)


class Desk:
    def __init__(self, server: Server, admin: Person) -> None:
        self.server, self.admin = server, admin
        self.agent = admin.agent({"*": ASK, "lookup": FREE, "wire": TWO_PEOPLE})
        self.channels: dict[Receiver, Json] = {}

    def connect(self, receiver: R, route: Json | None = None, **channel: Any) -> R:
        self.channels[receiver] = self.admin.api(
            "channels/create",
            name=uuid.uuid4().hex,
            destination=receiver.destination,
            route={"agent_ids": [self.agent.id]} | (route or {}),
            **channel,
        )
        return receiver

    def api(self, operation: str, receiver: Receiver, **body: Any) -> Json:
        return self.admin.api(operation, channel_id=self.channels[receiver]["id"], **body)

    def ask(self, tool: str = "refund", arguments: Json | None = None, **beside: Any) -> Json:
        return self.agent.api("requests/create", call={"tool": tool, "arguments": arguments}, **beside)

    def history(self, receiver: Receiver) -> list[Json]:
        """Oldest first."""
        return self.api("deliveries/list", receiver)["items"][::-1]

    def delivery(self, receiver: Receiver, state: str) -> Json:
        return eventually(lambda: [each for each in self.history(receiver) if each["state"] == state], state)[0]

    def failure(self, receiver: Receiver) -> str:
        return eventually(lambda: [each["error"] for each in self.history(receiver) if each["error"]], "a failure")[0]

    def close(self) -> None:
        # First, so that nothing is sent to a port once its receiver has given it up.
        for receiver in self.channels:
            self.api("channels/delete", receiver)
        for receiver in self.channels:
            receiver.close()
        assert [complaint for receiver in self.channels for complaint in receiver.complaints] == []
