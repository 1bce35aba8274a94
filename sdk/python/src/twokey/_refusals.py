"""Each way in which a call does not get to run."""

from typing import ClassVar

DO_NOT_RUN = "Do not run this call, and do not try to reach the same effect another way."


class NotRun(Exception):
    """The call was not run. `reason` is a sentence to hand to the model."""

    kind: ClassVar[str] = "not_run"

    def __init__(self, reason: str, request_id: str | None = None, url: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.request_id = request_id
        self.url = url

    def details(self) -> dict[str, str | None]:
        """The refusal as JSON, for the program around the model."""
        return {"kind": self.kind, "reason": self.reason, "request_id": self.request_id, "url": self.url}


class Denied(NotRun):
    """Policy or a person said no, the request was cancelled, or the call changed after it was approved."""

    kind = "denied"


class Unanswered(NotRun):
    """The request expired, or the caller's time-out passed."""

    kind = "unanswered"


class HandedToPerson(NotRun):
    """Two people approved, and one will carry the call out by hand."""

    kind = "handed_to_person"


class AlreadyUsed(NotRun):
    """An earlier try spent the approval."""

    kind = "already_used"


class Pending(NotRun):
    """Undecided, and left open. Only a caller that asked not to wait gets this."""

    kind = "pending"


class Unavailable(NotRun):
    """Twokey is unreachable or misconfigured, or its answer was not understood."""

    kind = "unavailable"

    @classmethod
    def because(cls, cause: str) -> "Unavailable":
        return cls(f"Not run: Twokey could not approve the call ({cause}). {DO_NOT_RUN}")


class InvalidCall(NotRun):
    """The call cannot be shown to an approver exactly as it would run."""

    kind = "invalid_call"

    @classmethod
    def because(cls, cause: str) -> "InvalidCall":
        return cls(f"Not run: the call cannot be put up for approval ({cause}). {DO_NOT_RUN}")
