"""Today's binary, serving a copy of a release's instance."""

import json
from functools import cached_property
from pathlib import Path

from frozen.release import Release, bearer, events_in, signed_in, succeed
from production.replica import Replica
from support.callers import Caller, Json
from support.server import eventually


class Opened:
    def __init__(self, release: Release, server: Replica, clock: dict[str, str]) -> None:
        self.release, self.server, self.facts = release, server, release.facts
        # No TWOKEY_ADMIN_PASSWORD, which would make an empty database look like a working one.
        server.variables = clock
        server.start()
        bearers = self.facts["bearers"]
        self.agent, self.reader = bearer(server, bearers["clerk"]), bearer(server, bearers["token"])
        self.client = {"TWOKEY_URL": server.url, "TWOKEY_TOKEN": bearers["token"]}
        # No model is set up here, so this review ends at once. After that, only the test changes anything.
        if "reviewing" in self.facts["requests"]:
            eventually(lambda: self.request("reviewing")["review"]["finished_at"], "the review that was left to end")

    def person(self, username: str) -> Caller:
        return signed_in(self.server, username, self.facts["passwords"][username])

    @cached_property
    def browser(self) -> Caller:
        """The admin, by the cookie from before the freeze."""
        return Caller(self.server, Cookie="; ".join(f"{name}={value}" for name, value in self.facts["cookies"].items()))

    def request(self, name: str) -> Json:
        return self.reader.api("requests/get", id=self.facts["requests"][name])

    def recorded(self, name: str) -> Json:
        """The request as the release gave it, with its hash and call."""
        wanted = ("requests/get", {"id": self.facts["requests"][name]})
        [found] = (each for each in self.release.json("answers.json") if (each["operation"], each["body"]) == wanted)
        return found["answer"]

    def approve(self, voter: Caller, name: str) -> str:
        request = self.recorded(name)
        vote = {"id": request["id"], "request_hash": request["request_hash"], "decision": "approve"}
        return voter.api("requests/vote", **vote)["state"]

    def consume(self, name: str) -> str:
        request = self.recorded(name)
        return self.agent.api("requests/consume", id=request["id"], call=request["call"])["outcome"]

    def verified_log(self, *archive: Path) -> list[Json]:
        """A new export, which with the archive must extend the frozen checkpoint."""
        file = self.server.log.with_name("log.jsonl")
        file.unlink(missing_ok=True)
        succeed("audit", "export", "--out", file, **self.client)
        self.release.verify(*archive, file)
        return events_in(file)

    def verified_receipt(self, name: str) -> Json:
        """A new one, which must prove that the log has grown from the frozen checkpoint."""
        file, since = self.server.log.with_name("receipt.json"), self.release.checkpoint_size()
        receipt = self.agent.api("requests/receipt", id=self.facts["requests"][name], since=since)
        file.write_text(json.dumps(receipt))
        self.release.verify(file)
        return receipt
