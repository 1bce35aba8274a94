"""A client that talks to `twokey mcp` line by line, in front of a server that records what reaches it."""

import itertools
import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

from support.server import binary, environment

NEW = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
DONE = {"content": []}


def message(method, id=None, meta=None, **params):
    """`meta` holds the recording server's orders."""
    body = {"jsonrpc": "2.0", "method": method, "params": params | ({"_meta": meta} if meta else {})}
    return body if id is None else body | {"id": id}


def call(id, name="send", meta=None, **params):
    return message("tools/call", id, meta, name=name, **params)


def answering(**result):
    return {"answer": {"result": result}}


def refusal(answer):
    assert answer["result"]["isError"] is True
    return answer["result"]["content"][0]["text"]


class Gateway:
    def __init__(self, record, options, variables):
        self.record, self.heard, self._lines = record, [], queue.Queue()
        self._pings = (f"ping-{number}" for number in itertools.count())
        record.touch()
        server = ["--", sys.executable, "-IS", Path(__file__).with_name("mcp_recording_server.py"), record]
        self.process = subprocess.Popen(
            [binary(), "mcp", *options, *([] if "--upstream" in options else server)],
            env=environment(**variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(json.loads(line))
        self._lines.put(None)

    def send(self, body):
        self.process.stdin.write((body if isinstance(body, bytes) else json.dumps(body).encode()) + b"\n")
        self.process.stdin.flush()

    def take(self, fits):
        while not (found := [heard for heard in self.heard if fits(heard)]):
            line = self._lines.get(timeout=60)
            assert line is not None, "the gateway has closed its output"
            self.heard.append(line)
        self.heard.remove(found[0])
        return found[0]

    def answer(self, id):
        return self.take(lambda heard: "method" not in heard and heard["id"] == id)

    def ask(self, body):
        self.send(body)
        return self.answer(body["id"])

    def forwarded(self):
        """All that has reached the server. A ping goes last, so nothing is still on its way."""
        if self.process.poll() is None:
            self.ask(message("ping", next(self._pings)))
        seen = [json.loads(line) for line in self.record.read_text().splitlines()]
        return [body for body in seen if not str(body.get("id")).startswith("ping-")]

    def close(self):
        self.process.stdin.close()
        return self.process.wait(60)
