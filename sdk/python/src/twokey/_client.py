"""The two clients. They differ only in how they drive the same flows."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from ._approval import Approval
from ._call import Call
from ._conversation import Conversation
from ._edit import EditCheck
from ._report import Permit, Status, report
from ._settings import Settings
from ._transport import drive, drive_async, finish, finish_async

T = TypeVar("T")
# A function is called again before the approval is spent, and must then give the same call.
Described = Call | Callable[[], Call]
# Reads a tool's result, for frameworks that wrap it or return errors as values.
Reading = Callable[[T], tuple[Status, object]]


def _executed(result: object) -> tuple[Status, object]:
    return "executed", result


def _annotate(error: BaseException, permit: Permit) -> None:
    if permit.note:
        error.add_note(permit.note)


class _Configured:
    def __init__(self, settings: Settings | None = None, *, source: str = "client") -> None:
        self._settings = settings or Settings()
        self._source = source


class Client(_Configured):
    """Holds no connection, so threads can share it and it needs no closing."""

    def run(self, call: Described, action: Callable[[], T], *, conversation: Conversation | None = None) -> T:
        """Runs `action` if `call` is approved, and otherwise raises a `NotRun`."""
        return self.execute(self.approve(call, conversation=conversation), action)

    def approve(
        self,
        call: Described,
        *,
        conversation: Conversation | None = None,
        resume_key: str | None = None,
        check_edit: EditCheck | None = None,
    ) -> Permit:
        """Asks, waits and spends the approval.

        With a `resume_key` it raises `Pending` instead of waiting, and the same key later finds the same request.
        With `check_edit`, an operator may change the arguments: it gets them before the approval is spent, and raises
        if they do not fit. The caller must then run the permit's `edit`.

        The permit's `note`, if any, is for the model: it tells of the edit and of the approvers' comments.
        """
        approval = Approval(call, self._settings, self._source, conversation, resume_key, check_edit)
        try:
            return drive(approval.obtain(), approval.settings)
        except BaseException:
            finish(approval.abandon(), approval.settings)
            raise

    def execute(self, permit: Permit, action: Callable[[], T], read: Reading[T] = _executed) -> T:
        """Runs an approved call, and reports its result or its exception."""
        try:
            result = action()
        except BaseException as error:
            self.report(permit, "failed", error)
            _annotate(error, permit)
            raise
        self.report(permit, *read(result))
        return result

    def report(self, permit: Permit, status: Status, output: object = None) -> None:
        """A report that cannot be delivered is logged, not raised."""
        finish(report(permit, status, output), permit.settings)


class AsyncClient(_Configured):
    """`Client` for asyncio. It is tied to no one event loop."""

    async def run(
        self, call: Described, action: Callable[[], Awaitable[T]], *, conversation: Conversation | None = None
    ) -> T:
        return await self.execute(await self.approve(call, conversation=conversation), action)

    async def approve(
        self,
        call: Described,
        *,
        conversation: Conversation | None = None,
        resume_key: str | None = None,
        check_edit: EditCheck | None = None,
    ) -> Permit:
        approval = Approval(call, self._settings, self._source, conversation, resume_key, check_edit)
        try:
            return await drive_async(approval.obtain(), approval.settings)
        except BaseException:
            await finish_async(approval.abandon(), approval.settings)
            raise

    async def execute(self, permit: Permit, action: Callable[[], Awaitable[T]], read: Reading[T] = _executed) -> T:
        try:
            result = await action()
        except BaseException as error:
            await self.report(permit, "failed", error)
            _annotate(error, permit)
            raise
        await self.report(permit, *read(result))
        return result

    async def report(self, permit: Permit, status: Status, output: object = None) -> None:
        await finish_async(report(permit, status, output), permit.settings)
