"""What happens in a release's second instance: a log of more than one block, archived into two files."""

from frozen.release import succeed
from frozen.story import DAY, Stage
from support.callers import ASK, FREE, Json
from support.clock import clock_off_by

# Their events fill the first block of 512, and take no room in the dumps once they have left.
FILLERS, REFUSALS = 6, 82


class ArchiveStory(Stage):
    def tell(self) -> None:
        """Leaves the server running."""
        self._start(-6 * DAY)
        self.agent_id, self.agent = self._agent("Clerk", {"refund": ASK, "lookup": FREE})
        self.facts["bearers"]["token"] = token = self.admin.api("tokens/create", name="scripts")["token"]
        self.client = {"TWOKEY_URL": self.server.url, "TWOKEY_TOKEN": token}
        self._look_up("first_file")
        self.early_checkpoint = succeed("audit", "checkpoint", **self.client)
        self._ask("open", session="long", ttl_seconds=7 * DAY)
        self.stop()
        self._archive(-3 * DAY)

        self._start(-3 * DAY + 60)
        for number in range(FILLERS):
            filler = self.agent.api("requests/create", call={"tool": "lookup", "arguments": {"filler": number}})
            for _ in range(REFUSALS):
                self.agent.api("requests/consume", id=filler["id"], call={"tool": "lookup"})
            self.agent.api("requests/cancel", id=filler["id"])
        self._look_up("second_file")
        self.stop()
        self._archive(-60)

        self._start(0)
        self._look_up("recent")
        self.facts["cookies"] = dict(self.admin.http.cookies)
        self.facts["verifier_key"] = self.admin.api("audit/checkpoint")["verifier_key"]

    def answers(self) -> list[Json]:
        asked = [("requests/get", {"id": self.requests[name]["id"]}) for name in ["open", "recent"]]
        asked += [("audit/list", {"kind": "database.archived"}), ("grants/list", {"agent_id": self.agent_id})]
        return [{"operation": name, "body": body, "answer": self.admin.api(name, **body)} for name, body in asked]

    def _look_up(self, name: str) -> None:
        request = self._ask(name, "lookup", consume=True)
        self.agent.api("requests/complete", id=request["id"], status="executed", output=f"The output of {name}")

    def _archive(self, offset: int) -> None:
        succeed("archive", "--days", "1", "--data", self.server.data, **clock_off_by(offset))
