"""What approvers wrote, and how the model is told of it."""

from dataclasses import dataclass
from typing import Any

from ._edit import Edit


@dataclass(frozen=True)
class Comment:
    """From someone who approved the call, or confirmed its batch."""

    author: str
    text: str

    @property
    def note(self) -> str:
        """For the model, in the words of the MCP gateway."""
        return f'Twokey: {self.author} approved this call, and wrote: "{self.text}"'


def comments_of(request: dict[str, Any], edit: Edit | None) -> tuple[Comment, ...]:
    """Each once, and without the one that the edit carries."""
    votes = [vote for vote in request.get("votes", []) if vote.get("decision") == "approve" and vote.get("valid")]
    written = [(vote.get("username"), vote.get("comment")) for vote in votes]
    written.append((request.get("confirmed_by"), request.get("batch_comment")))
    carried = (edit.editor, edit.comment) if edit else None
    return tuple(
        Comment(author, text)
        for author, text in dict.fromkeys(written)
        if author and text and (author, text) != carried
    )
