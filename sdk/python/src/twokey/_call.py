"""A tool call, and what can be told about it from its name and arguments."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ._exact import exact
from ._forms import json_form
from ._refusals import InvalidCall
from ._settings import Settings

METHODS = {"GET", "POST", "PUT", "PATCH", "DELETE"}
# The words of the command line's adapters, so that one rule fits all. The first that fits a tool's name wins.
VERBS = {
    "DELETE": "delete remove drop destroy purge",
    "EXEC": "exec execute run bash shell",
    "WRITE": "write edit multiedit replace patch create update set move rename add put upload",
    "POST": "send post publish push",
    "GET": "fetch download",
    "READ": "read get list ls search find glob grep view query",
}
PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}


@dataclass(frozen=True)
class Evidence:
    """A text file that a call depends on, for operators and the safety reviewer to read."""

    path: str
    content: str = field(repr=False)
    role: str | None = None


@dataclass(frozen=True)
class Call:
    """`mutation_verb` and `egress_target` are worked out if they are left out."""

    tool: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    _: KW_ONLY
    summary: str | None = None
    mutation_verb: str | None = None
    egress_target: str | None = None
    secret_scope: str | None = None
    action: str | None = None
    evidence: Sequence[Evidence] = ()


def hashed_form(call: Call, settings: Settings) -> dict[str, Any]:
    """The API's `call`: a copy, so that later changes to the arguments show as a difference."""
    if not isinstance(call.arguments, Mapping):
        raise InvalidCall.because("its arguments are not a JSON object")
    # A model that could pass it would choose how its own call is judged.
    if "twokey" in call.arguments:
        raise InvalidCall.because('the argument "twokey" is reserved for what hooks work out')
    arguments = exact(dict(call.arguments), "arguments", json_form)
    fields = {
        "tool": call.tool,
        "arguments": arguments,
        "mutation_verb": call.mutation_verb or _verb(call.tool, arguments),
        "egress_target": call.egress_target or next(_targets(arguments), None),
        "secret_scope": call.secret_scope,
        "action": call.action,
        "domain": settings.domain,
        "environment": settings.environment,
    }
    return {name: value for name, value in fields.items() if value is not None}


def attached(call: Call) -> list[dict[str, Any]]:
    """The API's `evidence`."""
    if not all(isinstance(file, Evidence) for file in call.evidence):
        raise InvalidCall.because("its evidence is not a list of twokey.Evidence")
    return [exact(asdict(file), f"evidence[{index}]") for index, file in enumerate(call.evidence)]


def summary(call: Call) -> str | None:
    """Never made from the arguments, since notifications quote it. Without one, the queue shows those itself."""
    return None if call.summary is None else _cut(call.summary, 10_000)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _verb(tool: str, arguments: dict[str, Any]) -> str:
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", tool)}
    named = next((verb for verb, signs in VERBS.items() if words.intersection(signs.split())), "CALL")
    # The model chooses the arguments, so they cannot make a tool's own verb milder.
    method = str(arguments.get("method")).upper()
    if "DELETE" in (named, method):
        return "DELETE"
    if isinstance(arguments.get("command"), str | list):
        return "EXEC"
    return method if method in METHODS and named in {"CALL", "READ", "GET"} else named


def _targets(value: object) -> Iterator[str]:
    """The host of each value that is a URL or a mail address, in an order that ignores that of the keys."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from _targets(item)
    elif isinstance(value, str) and (target := _target(value)) and len(target) <= 2000:
        yield target


def _target(text: str) -> str | None:
    if address := re.fullmatch(r"[\w.+-]+@([\w-]+(?:\.[\w-]+)+)", text):
        return address[1].lower()
    if not re.fullmatch(r"[A-Za-z][\w+.-]*://\S+", text):
        return None
    try:
        url = urlsplit(text)
        host, port = url.hostname, url.port or PORTS.get(url.scheme)
    except ValueError:
        return None
    if host and ":" in host:
        host = f"[{host}]"
    return f"{host}:{port}" if host and port else host
