"""An operator's change to a call's arguments, and how the model is told of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# Raises if the tool could not run with these arguments.
EditCheck = Callable[[dict[str, Any]], object]


@dataclass(frozen=True)
class Edit:
    """Only these arguments were approved."""

    arguments: dict[str, Any] = field(repr=False)
    editor: str
    comment: str | None = None

    @property
    def note(self) -> str:
        """For the model, in the words of the MCP gateway."""
        arguments = json.dumps(self.arguments, ensure_ascii=False)
        comment = f' They wrote: "{self.comment}"' if self.comment else ""
        return (
            f"Twokey: {self.editor} changed this call's arguments before approving it. "
            f"It ran with {arguments}, and not with yours.{comment}"
        )

    def before(self, text: object) -> str:
        return before(self.note, text)


def before(note: str, text: object) -> str:
    return f"{note}\n\n{text}"


def edit_of(request: dict[str, Any]) -> Edit | None:
    editor = request.get("edited_by")
    if not editor:
        return None
    comments = (vote.get("comment") for vote in reversed(request["votes"]) if vote.get("username") == editor)
    return Edit(request["call"]["arguments"], editor, next(comments, None))


def same(one: object, other: object) -> bool:
    """As JSON has it: 1.0 is 1, but true is not."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and one == other
