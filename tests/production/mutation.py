"""Seeded changes to valid input."""

import json
from random import Random
from typing import Any

VALUES = [
    *[None, True, False, 0, -1, 1, 0.5, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), 2**64, 1e308],
    *["", " ", "\0", "\ud800", "\u202e", "\x1b[2J", "🔑" * 70, "a" * 5000, "../..", "*", "%", "'", "$(", "\n"],
    *["00000000-0000-0000-0000-000000000000", "9999-12-31T23:59:59Z", "0000-01-01T00:00:00Z"],
    *[[], {}, [[]], [None], {"": {}}, {"$serde_json::private::Number": "1"}],
]
BYTES = [
    *(bytes([byte]) for byte in b'{}[]",:\\-.e09 \r\n\0\x7f\x80\xff'),
    *[b"\xef\xbb\xbf", b"\\u0000", b"\\ud800", b"1e999", b"NaN", b"9" * 400, b"[" * 3000, b'{"a":' * 300],
]


def _reshaped(chance: Random, value: Any) -> Any:
    if isinstance(value, dict) and value and chance.random() < 0.93:
        key, how = chance.choice(list(value)), chance.random()
        if how < 0.1:
            return {name: each for name, each in value.items() if name != key}
        if how < 0.15:
            return value | {key.upper(): value[key]}
        return value | {key: _reshaped(chance, value[key])}
    if isinstance(value, list) and value and chance.random() < 0.8:
        at = chance.randrange(len(value))
        return [*value[:at], *[_reshaped(chance, value[at])] * chance.choice([0, 1, 1, 2]), *value[at + 1 :]]
    if isinstance(value, str) and chance.random() < 0.5:
        at = chance.randint(0, len(value))
        return value[:at] + chance.choice([each for each in VALUES if isinstance(each, str)]) + value[at:]
    return chance.choice(VALUES)


def damaged(chance: Random, raw: bytes) -> bytes:
    for _ in range(chance.choice([1, 1, 2, 4])):
        start = chance.randint(0, len(raw))
        end = start + chance.choice([1, 1, 2, 8, 40])
        before, part, after = raw[:start], raw[start:end], raw[end:]
        flipped = bytes(byte ^ 1 << chance.randrange(8) for byte in part[:1]) + part[1:]
        new = chance.choice(BYTES)
        raw = chance.choice([before, *(before + each + after for each in [b"", part * 2, flipped, new, new + part])])
    return raw


def mutated(chance: Random, value: Any) -> bytes:
    """Half are still JSON, so that they get past the parser."""
    if chance.random() < 0.5:
        return json.dumps(_reshaped(chance, value), separators=(",", ":"), sort_keys=True).encode()
    return damaged(chance, json.dumps(value).encode())


def parsed(raw: bytes) -> Any:
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        return None
