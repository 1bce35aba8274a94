"""All input and output.

The logic is written once, as generators ("flows") that yield the posts and pauses they need.
`drive` and `drive_async` carry those out.
"""

import asyncio
import contextlib
import functools
import json
import ssl
import threading
import time
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx

from ._refusals import Unavailable
from ._settings import VERSION, Settings

T = TypeVar("T")


@dataclass(frozen=True)
class Post:
    verb: str
    body: dict[str, Any]
    seconds: float

    def request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        content = json.dumps(self.body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        timeout = httpx.Timeout(self.seconds, connect=min(self.seconds, 4))
        return http.build_request("POST", self.verb, content=content, timeout=timeout)


Reply = httpx.Response | httpx.RequestError | None
# A flow yields a post, or the seconds to pause for.
Flow = Generator[Post | float, Reply, T]

# Loading the certificates is the only costly part of making a client.
_tls = functools.cache(httpx.create_ssl_context)


Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


def _connect(client: type[Http], settings: Settings) -> Http:
    """Each flow has its own client: there is no pool for waiting calls to exhaust, and no tie to one event loop."""
    headers = {
        "Authorization": f"Bearer {settings.key}",
        "Content-Type": "application/json",
        "User-Agent": f"twokey-python/{VERSION}",
    }
    try:
        return client(base_url=f"{settings.url}/api/v1/requests/", headers=headers, verify=_tls())
    except (httpx.InvalidURL, ssl.SSLError, OSError, ValueError, ImportError) as error:
        raise Unavailable.because(f"bad URL, proxy or certificate settings: {type(error).__name__}") from error


def drive(flow: Flow[T], settings: Settings) -> T:
    reply: Reply = None
    with _connect(httpx.Client, settings) as http:
        while True:
            try:
                step = flow.send(reply)
                if isinstance(step, Post):
                    reply = http.send(step.request(http))
                else:
                    time.sleep(step)
            except httpx.RequestError as error:
                reply = error
            except StopIteration as end:
                result: T = end.value
                return result


async def drive_async(flow: Flow[T], settings: Settings) -> T:
    reply: Reply = None
    async with _connect(httpx.AsyncClient, settings) as http:
        while True:
            try:
                step = flow.send(reply)
                if isinstance(step, Post):
                    reply = await http.send(step.request(http))
                else:
                    await asyncio.sleep(step)
            except httpx.RequestError as error:
                reply = error
            except StopIteration as end:
                result: T = end.value
                return result


def finish(flow: Flow[None], settings: Settings) -> None:
    """Drives a closing flow, whose failure must not replace the call's own result or error."""
    with contextlib.suppress(Unavailable):
        drive(flow, settings)


async def finish_async(flow: Flow[None], settings: Settings) -> None:
    """As `finish`, on a thread: it outlives a cancelled task and a closing event loop."""
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()

    def work() -> None:
        try:
            finish(flow, settings)
        finally:
            done.set_result(None)

    threading.Thread(target=work, name="twokey", daemon=False).start()
    await asyncio.wrap_future(done)
