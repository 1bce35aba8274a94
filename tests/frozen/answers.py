"""What the API says about the stored things, and whether it still says so."""

from collections.abc import Iterator
from typing import Any

from support.callers import Caller, Json

# Reading changes the first, the second is opaque, and a release may reword the others.
UNSTABLE = {"last_used_at", "next_cursor", "description", "detail", "warnings", "reasons", "what"}
DOWNLOADS = ["events.csv", "requests.csv"]


def given(caller: Caller, operation: str, body: Json) -> Json:
    """Without the built-in templates, which a release may add to and improve."""
    answer = caller.api(operation, **body)
    if operation == "templates/list":
        answer["items"] = [template for template in answer["items"] if not template["built_in"]]
    return answer


def record(admin: Caller, requests: dict[str, str], batches: dict[str, str]) -> list[Json]:
    """`requests` and `batches` are ids by name."""
    recorded = []

    def ask(operation: str, only: list[str] | None = None, **body: Any) -> Any:
        """`only` keeps just these fields of a list's items, whose others are recorded elsewhere."""
        answer = given(admin, operation, body)
        if only:
            answer["items"] = [{name: item[name] for name in only} for item in answer["items"]]
        recorded.append({"operation": operation, "body": body, "answer": answer})
        return answer.get("items")

    for noun in ["users", "groups", "tokens", "rules", "prohibitions", "sessions", "templates"]:
        ask(f"{noun}/list")
    ask("sign_ins/list", ["id", "method", "started_at", "address", "user_agent", "current"])
    ask("policy/export")
    for channel in ask("channels/list"):
        ask("deliveries/list", channel_id=channel["id"])
    for agent in ask("agents/list"):
        ask("agents/versions", agent_id=agent["id"])
        for noun in ["grants", "keys", "credentials", "remembered", "tools"]:
            ask(f"{noun}/list", agent_id=agent["id"])
    ask("proposals/list")
    for batch_id in batches.values():
        ask("batches/get", id=batch_id)
    for request_id in requests.values():
        ask("requests/get", id=request_id)
    ask("requests/replay", id=requests["edited"])
    for filters in [{"state": "authorized"}, {"tool": "wire"}]:
        ask("requests/list", ["id"], **filters)
    ask("audit/list", kind="request.completed")
    ask("audit/list", ["seq", "kind", "exception"], exceptions=True)
    for filters in [{"person": "operator-1"}, {"session": "chat"}, {"correlation_id": "trace-1"}, {"search": "ORDER"}]:
        ask("audit/list", ["seq"], **filters)
    return recorded


def columns(admin: Caller) -> dict[str, list[str]]:
    files = {name: admin.http.get(f"{admin.server.url}/downloads/{name}").raise_for_status() for name in DOWNLOADS}
    return {name: file.text.lstrip("\ufeff").splitlines()[0].split(",") for name, file in files.items()}


def verdicts(replay: Json) -> list[list[str]]:
    """For each decision on a request, what was recorded and what it replays to."""
    decisions = [moment["decision"] for moment in replay["timeline"] if moment["decision"]]
    return [[decision["recorded"], decision["replayed"]] for decision in decisions]


def differences(old: Any, new: Any, path: str, exact: bool = False) -> Iterator[str]:
    """Objects may have gained fields, but for an agent's arguments and logged events."""
    if isinstance(old, dict) and isinstance(new, dict) and (not exact or old.keys() == new.keys()):
        # Beside a code, `reason` is Twokey's sentence. Elsewhere a person wrote it.
        unstable = set() if exact else UNSTABLE | ({"reason"} if "reason_code" in old else set())
        for name, value in old.items():
            if name not in new:
                yield f"{path}.{name} is gone"
            elif name not in unstable:
                yield from differences(value, new[name], f"{path}.{name}", exact or name in {"arguments", "event"})
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{index}]", exact)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{path} was {old!r}, and is {new!r}"
