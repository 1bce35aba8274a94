"""Ask Twokey before a tool runs. The framework adapters are modules of their own."""

from ._call import Call, Evidence
from ._client import AsyncClient, Client
from ._comment import Comment
from ._conversation import Conversation, conversation
from ._edit import Edit
from ._guard import guard
from ._refusals import AlreadyUsed, Denied, HandedToPerson, InvalidCall, NotRun, Pending, Unanswered, Unavailable
from ._report import Permit
from ._settings import VERSION, Settings

__version__ = VERSION

__all__ = [
    "AlreadyUsed",
    "AsyncClient",
    "Call",
    "Client",
    "Comment",
    "Conversation",
    "Denied",
    "Edit",
    "Evidence",
    "HandedToPerson",
    "InvalidCall",
    "NotRun",
    "Pending",
    "Permit",
    "Settings",
    "Unanswered",
    "Unavailable",
    "conversation",
    "guard",
]
