"""One call's way from asking to a spent approval, for the sync and the async client alike."""

import copy
import json
import math
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

from ._call import Call, attached, hashed_form, summary
from ._comment import comments_of
from ._conversation import Conversation, conversation_fields
from ._edit import Edit, EditCheck, edit_of
from ._refusals import (
    DO_NOT_RUN,
    AlreadyUsed,
    Denied,
    HandedToPerson,
    InvalidCall,
    NotRun,
    Pending,
    Unanswered,
    Unavailable,
)
from ._report import Permit, log, report
from ._retry import Answer, Failure, post
from ._settings import Settings
from ._transport import Flow

LONGEST_WAIT = 30
UNDECIDED = {"pending_approval", "reviewing"}
# By a request's state, or by the outcome of a consume.
REFUSALS: dict[str, type[NotRun]] = {
    "denied": Denied,
    "cancelled": Denied,
    "expired": Unanswered,
    "approved_for_manual_execution": HandedToPerson,
    "manual_only": HandedToPerson,
}
SPENT = {"consumed", "executed", "failed", "already_consumed"}


class Approval:
    def __init__(
        self,
        call: Call | Callable[[], Call],
        settings: Settings,
        source: str,
        conversation: Conversation | None,
        resume_key: str | None,
        check_edit: EditCheck | None,
    ) -> None:
        self.settings = settings.resolved()
        self._describe = call if callable(call) else lambda: call
        self._resumable = resume_key is not None
        # Never derived from the call or saved: two tries that shared it would both be granted.
        self._attempt = uuid.uuid4().hex
        first = self._describe()
        self._call = hashed_form(first, self.settings)
        self._evidence = attached(first)
        # Files were chosen for the first arguments, and would not follow an edit.
        self._check_edit = None if self._evidence else check_edit
        self._edit: Edit | None = None
        self._create: dict[str, Any] = {
            "call": self._call,
            "summary": summary(first),
            "evidence": self._evidence or None,
            "accepts_edits": self._check_edit is not None,
            "idempotency_key": resume_key or uuid.uuid4().hex,
            "sources": [self.settings.source(source)],
            "ttl_seconds": settings.ttl_seconds,
            "on_behalf_of": settings.on_behalf_of,
            "unattended": settings.unattended,
            **conversation_fields(conversation),
        }
        self._id = self._url = ""
        self._deadline = 0.0
        # How many tries to create have, or may have, left a request behind.
        self._doubts = 0
        self._settled = False
        timeout = settings.timeout_seconds
        self._give_up = math.inf if timeout is None else time.monotonic() + timeout

    def obtain(self) -> Flow[Permit]:
        """Returns only after `granted`. After any exception, drive `abandon`."""
        try:
            request = yield from self._ask()
            outcome = request.get("outcome")
            while outcome != "granted":
                if request["state"] == "authorized":
                    outcome = yield from self._consume(request)
                    if outcome == "granted":
                        break
                elif request["state"] not in UNDECIDED:
                    raise self._refusal(request["state"], request["reason"], request.get("claimed_by"))
                request = yield from self._wait(request["reason"])
        except Failure as failure:
            invalid = failure.status == 413 or failure.field.startswith(("call.arguments", "call.tool", "evidence"))
            refusal = (InvalidCall if invalid else Unavailable).because(str(failure))
            log.warning("%s", refusal)
            raise self._about(type(refusal), refusal.reason) from None
        # The arguments could change while the answer was on its way. As text, since `True == 1`.
        if json.dumps(self._current(), sort_keys=True) != json.dumps(self._call, sort_keys=True):
            raise self._changed()
        comments = comments_of(request, self._edit)
        for comment in comments:
            log.info("%s (%s)", comment.note, self._url)
        return Permit(self._id, self._url, self.settings, self._edit, comments)

    def abandon(self) -> Flow[None]:
        """Leaves no card in the queue for a call that nobody will run."""
        if self._settled or not self._doubts:
            return
        until = time.monotonic() + min(self.settings.retry_seconds, 2)
        try:
            if not self._id:
                # The same key finds the request, or takes its place if it is still on its way.
                self._note((yield from post("create", self._create, until, seconds=2)))
            yield from post("cancel", {"id": self._id}, until, seconds=2)
        except Failure as failure:
            if failure.status != 409:
                log.warning("Could not cancel the request, which will expire instead: %s", failure)
            elif not self._resumable:
                # Nobody else knows the request, so if it is spent, this try spent it.
                yield from self._report_unused(until)

    def _report_unused(self, until: float) -> Flow[None]:
        try:
            request = (yield from post("get", {"id": self._id}, until, seconds=2)).fields
        except Failure:
            return
        if request.get("state") == "consumed" and not request.get("claimed_by"):
            yield from report(Permit(self._id, self._url, self.settings), "failed", "The call was never started.")

    def _ask(self) -> Flow[dict[str, Any]]:
        def tried(harmless: bool) -> None:
            self._doubts += not harmless

        body = {**self._create, "consume": True, "attempt_id": self._attempt}
        until = min(time.monotonic() + self.settings.retry_seconds, self._give_up)
        # The try under way counts too, should the caller give up during it.
        self._doubts += 1
        try:
            answer = yield from post("create", body, until, harmless=tried)
        except Failure:
            self._doubts -= 1
            raise
        request = self._note(answer)
        if request["state"] in UNDECIDED:
            log.info("Waiting for approval: %s", self._url)
        return request

    def _wait(self, reason: str) -> Flow[dict[str, Any]]:
        if self._resumable:
            self._settled = True
            raise self._about(Pending, reason)
        left = self._give_up - time.monotonic()
        if left <= 0:
            raise self._about(Unanswered, "Nobody approved the call in time. This is no denial, but do not run it.")
        seconds = math.ceil(min(left, LONGEST_WAIT))
        body = {"id": self._id, "timeout_seconds": seconds}
        request = self._note((yield from post("wait", body, min(self._deadline, self._give_up), seconds + 10)))
        if request["state"] in UNDECIDED:
            # A server that is stopping answers at once, and must not be asked in a tight loop.
            yield 0.05
        return request

    def _consume(self, request: dict[str, Any]) -> Flow[str]:
        self._edit = edit_of(request)
        call = self._edited(self._edit, request["call"]) if self._edit else self._current()
        body = {"id": self._id, "call": call, "attempt_id": self._attempt}
        until = max(min(self._deadline, self._give_up), time.monotonic() + self.settings.retry_seconds)
        answer = (yield from post("consume", body, until)).fields
        outcome = str(answer.get("outcome"))
        if outcome == "request_mismatch":
            raise self._changed()
        # `pending` means that a recheck wants more votes.
        if outcome not in ("granted", "pending"):
            raise self._refusal(outcome, str(answer.get("reason")))
        return outcome

    def _edited(self, edit: Edit, approved: dict[str, Any]) -> dict[str, Any]:
        """The call as it is about to run, once it is known that it can."""
        try:
            if not self._check_edit:
                raise ValueError("this caller takes no edits")
            self._check_edit(copy.deepcopy(edit.arguments))
            call = hashed_form(replace(self._describe(), arguments=edit.arguments), self.settings)
            for name in ("mutation_verb", "egress_target"):
                if call.get(name) != approved.get(name):
                    raise ValueError(f"they make its {name} {call.get(name)}, but policy saw {approved.get(name)}")
        except Exception as error:
            arguments = json.dumps(edit.arguments, ensure_ascii=False)
            comment = f' They wrote: "{edit.comment}"' if edit.comment else ""
            reason = (
                f"Not run: {edit.editor} changed the arguments to {arguments}, which cannot be run ({error}).{comment} "
                "Your own arguments were not approved. You may ask again with others."
            )
            raise self._about(InvalidCall, reason) from error
        return call

    def _current(self) -> dict[str, Any]:
        call = self._describe()
        # The hash leaves the files out, so the server could not tell.
        if attached(call) != self._evidence:
            raise self._changed()
        return hashed_form(call, self.settings)

    def _note(self, answer: Answer) -> dict[str, Any]:
        request = answer.fields
        try:
            if not all(isinstance(request[name], str) for name in ("id", "url", "state", "reason")):
                raise TypeError
            left = datetime.fromisoformat(request["expires_at"]) - answer.at
        except (KeyError, TypeError, ValueError):
            raise Failure("the server at its URL does not answer like Twokey") from None
        self._id, self._url = request["id"], request["url"]
        self._deadline = time.monotonic() + left.total_seconds()
        return request

    def _refusal(self, word: str, reason: str, claimed_by: str | None = None) -> NotRun:
        if word not in REFUSALS and word not in SPENT:
            return self._about(Unavailable, Unavailable.because(f"it answered {word!r}").reason)
        self._settled = True
        if word in REFUSALS:
            return self._about(REFUSALS[word], reason)
        # The server's sentence for these states describes the request, and forbids nothing.
        if word != "already_consumed":
            reason = f"{reason} Do not run the call again."
        return self._about(HandedToPerson if claimed_by else AlreadyUsed, reason)

    def _changed(self) -> NotRun:
        return self._about(Denied, f"Not run: the call changed after it was put up for approval. {DO_NOT_RUN}")

    def _about(self, kind: type[NotRun], reason: str) -> NotRun:
        return kind(reason, self._id or None, self._url or None)
