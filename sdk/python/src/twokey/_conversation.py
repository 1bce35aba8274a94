"""The session and turn that a call belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ._settings import digest

LONGEST_ID = 500


@dataclass(frozen=True)
class Conversation:
    session: str | None = None
    turn: str | None = None


_named: ContextVar[Conversation | None] = ContextVar("twokey_conversation", default=None)


@contextmanager
def conversation(session: str, turn: str | None = None) -> Iterator[None]:
    """Names the session of every call within the block, in place of the framework's."""
    token = _named.set(Conversation(session, turn))
    try:
        yield
    finally:
        _named.reset(token)


def conversation_fields(found: Conversation | None) -> dict[str, str | None]:
    named, found = _named.get() or Conversation(), found or Conversation()
    session, turn = named.session or found.session, named.turn or found.turn
    return {"session": _fit(session), "turn": _fit(turn)} if session else {}


def _fit(name: str | None) -> str | None:
    # Cutting a long id short could merge two sessions.
    return digest(name) if name and len(name) > LONGEST_ID else name or None
