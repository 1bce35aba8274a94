"""The scripted model and a receiver, as the browser tests' child process.

Each line of input is a command's name and its arguments, and each line of output its result, as JSON.
"""

import json
import sys
from collections.abc import Callable
from queue import Queue
from typing import Any

from .listener import Reply
from .model import Model, inspect, verdict
from .receivers import Http
from .server import eventually

replies: Queue[Reply] = Queue()
model, receiver = Model(unscripted=replies.get), Http()


def send(reply: Reply) -> None:
    replies.put(reply)
    eventually(replies.empty, "a turn to answer")


COMMANDS: dict[str, Callable[..., Any]] = {
    "addresses": lambda: {"model": model.url, "receiver": receiver.origin},
    "verdict": lambda decision, changes: send(verdict(decision, **changes)),
    "inspect": lambda script, *files: send(inspect(script, *files)),
    "fail": lambda status: send(Reply(status, {})),
    "close": model.close,
    "status": lambda status: setattr(receiver, "status", status),
    "messages": lambda: [
        {"path": post.path, "headers": dict(post.headers), "body": post.raw.decode()} for post in receiver.wait(0)
    ],
}

for name, *arguments in map(json.loads, sys.stdin):
    print(json.dumps(COMMANDS[name](*arguments)), flush=True)
