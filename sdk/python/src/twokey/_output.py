"""A tool's output as JSON that the server takes. Unlike arguments it need not be exact, but it must lose no text."""

import contextlib
import dataclasses
import hashlib
import json
import math
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Set, ValuesView
from decimal import Decimal
from typing import Any

from ._exact import exact

ESCAPE = re.compile(r"(?<!\\)\\++([nrtf]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})")
CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}
REPEATED = "…"


class Serialized(str):
    """Text that a framework may have made from a value, with escapes in place of some of its characters."""


def plain(output: object) -> Any:
    """A copy made of JSON's types, at any depth. Never raises."""
    with contextlib.suppress(Exception):
        return exact(output, "output")
    root = [output]
    places: list[tuple[Any, Any]] = [(root, 0)]
    # The values are held so that their ids are not used again.
    entered: dict[int, object] = {}
    has_loop = False
    while places:
        holder, key = places.pop()
        if holder is entered:
            # Among values that refer to each other, following every path would take exponential time.
            if not has_loop:
                del entered[key]
            continue
        value = holder[key]
        if id(value) in entered:
            has_loop = True
            holder[key] = REPEATED
            continue
        copy = _outermost(value)
        holder[key] = copy
        if isinstance(copy, dict | list):
            entered[id(value)] = value
            places.append((entered, id(value)))
            places.extend((copy, inner) for inner in reversed(copy if isinstance(copy, dict) else range(len(copy))))
    return root[0]


def _outermost(value: object) -> object:
    """Makes one level plain. Iterators are left unread, since they are the caller's."""
    try:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return _unicode(value)
        if isinstance(value, int):
            return _integer(int(value))
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return bytes(value).decode(errors="replace")
        if isinstance(value, Mapping):
            return _members(value)
        if isinstance(value, list | tuple | deque | Set | ValuesView):
            return list(value)
        if (fields := _fields(value)) is not None:
            return [_printed(value), fields] if _prints_itself(value) else _members(fields)
    except Exception:
        pass
    return _printed(value)


def _integer(number: int) -> int | str:
    if -(2**63) <= number < 2**64:
        return number
    # Python refuses to write a very long integer in decimal.
    return str(number) if number.bit_length() < 2000 else hex(number)


def _unicode(text: str) -> str:
    """Joins the halves of a surrogate pair, and replaces a lone one."""
    return str.encode(text, "utf-16", "surrogatepass").decode("utf-16", "replace")


def _members(mapping: Mapping[Any, object]) -> dict[str, object]:
    members: dict[str, object] = {}
    for key, value in mapping.items():
        name = _unicode(key) if isinstance(key, str) else text_of(plain(key)).removesuffix("\n") or str(key)
        # Two keys can read alike, as 1 and "1" do.
        while name in members:
            name = f"{name} ({len(members)})"
        members[name] = value
    return members


def _fields(value: Any) -> Mapping[str, object] | None:
    """Those of a dataclass or a Pydantic model, which frameworks send to the model."""
    if hasattr(type(value), "model_dump"):
        dumped = value.model_dump()
        return dumped if isinstance(dumped, dict) else {"root": dumped}
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _prints_itself(value: object) -> bool:
    """Whether its `str` may say more than its fields."""
    owner = next(base for base in type(value).__mro__ if "__str__" in vars(base))
    return isinstance(value, BaseException) or owner.__module__.partition(".")[0] not in ("builtins", "pydantic")


def _printed(value: object) -> str | list[str]:
    try:
        text = _unicode(f"{type(value).__name__}: {value}" if isinstance(value, BaseException) else str(value))
    except Exception:
        return f"<{type(value).__name__}>"
    # Both, since there is no telling a `repr`'s escape from a backslash that belongs to the text.
    return text if (bare := unescaped(text)) == text else [text, bare]


def unescaped(text: str) -> str:
    """Undoes the escapes of JSON and of `repr`, which would keep a phrase from being found."""

    def character(escape: re.Match[str]) -> str:
        return CONTROLS.get(escape[1]) or chr(min(int(escape[1][1:], 16), sys.maxunicode))

    return _unicode(ESCAPE.sub(character, text))


def text_of(value: object) -> str:
    """The keys and strings of a plain value, joined as the server joins them."""
    parts: list[str] = []
    rest = [value]
    while rest:
        item = rest.pop()
        if isinstance(item, str):
            parts += (item, "\n")
        elif isinstance(item, list):
            rest += reversed(item)
        elif isinstance(item, dict):
            for name, member in reversed(item.items()):
                rest += (member, f"{name}.")
    return "".join(parts)


def digest_of(value: object) -> str:
    """The digest that the server would give a plain value: SHA-256 of its RFC 8785 form."""
    digest = hashlib.sha256()
    for token in _canonical(value):
        digest.update(token.encode())
    return digest.hexdigest()


def _canonical(value: object) -> Iterator[str]:
    # Each entry is the punctuation to write, and the value after it, if any.
    rest: list[tuple[str, object]] = [("", value)]
    while rest:
        lead, item = rest.pop()
        yield lead
        if isinstance(item, list):
            yield "["
            rest.append(("]", ...))
            rest += reversed([("," if index else "", member) for index, member in enumerate(item)])
        elif isinstance(item, dict):
            yield "{"
            rest.append(("}", ...))
            names = enumerate(sorted(item, key=lambda name: name.encode("utf-16-be")))
            rest += reversed([(f"{',' if index else ''}{_token(name)}:", item[name]) for index, name in names])
        elif item is not ...:
            yield _token(item)


_encode = json.JSONEncoder(ensure_ascii=False).encode


def _token(value: object) -> str:
    if not isinstance(value, float):
        return _encode(value)
    if value == 0:
        return "0"
    # JavaScript has the same digits as Python, but other rules for when to use an exponent.
    if 1e-6 <= abs(value) < 1e21:
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    return repr(value).replace("e-0", "e-")
