"""The session and turn that a call belongs to, and what its user has said."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from ._output import plain
from ._settings import digest

LONGEST_ID = 500
LONGEST_MESSAGE = 200_000


@dataclass(frozen=True)
class Conversation:
    session: str | None = None
    turn: str | None = None
    # Values in it are trusted, so it must hold the user's own words and no tool's.
    user_message: str | None = field(default=None, repr=False)


_named: ContextVar[Conversation | None] = ContextVar("twokey_conversation", default=None)


@contextmanager
def conversation(session: str, turn: str | None = None, user_message: str | None = None) -> Iterator[None]:
    """Names the session of every call within the block, in place of the framework's."""
    token = _named.set(Conversation(session, turn, user_message))
    try:
        yield
    finally:
        _named.reset(token)


def conversation_fields(found: Conversation | None) -> dict[str, str | None]:
    named, found = _named.get() or Conversation(), found or Conversation()
    session, turn = named.session or found.session, named.turn or found.turn
    if not session:
        return {}
    fields = {"session": _fit(session), "turn": _fit(turn)}
    if message := named.user_message or found.user_message:
        fields["user_message"] = plain(message[-LONGEST_MESSAGE:])
    return fields


def text_of(contents: Iterable[object]) -> str:
    """Joins the text of messages, each of which is a string or a list of parts."""
    parts = [part for content in contents for part in (content if isinstance(content, list | tuple) else [content])]
    texts = [part.get("text") if isinstance(part, Mapping) else part for part in parts]
    return "\n\n".join(text for text in texts if isinstance(text, str))


def _fit(name: str | None) -> str | None:
    # Cutting a long id short could merge two sessions.
    return digest(name) if name and len(name) > LONGEST_ID else name or None
