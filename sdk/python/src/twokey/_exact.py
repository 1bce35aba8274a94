"""JSON that says exactly what a Python value is. An approver must never see less than the tool gets."""

import math
from collections.abc import Callable
from typing import Any

from ._forms import Inexact
from ._refusals import InvalidCall

# The most that a server can be set to accept. It also ends the descent into a value that contains itself.
DEEPEST = 100


def exact(value: object, path: str, convert: Callable[[object], object] | None = None, depth: int = 0) -> Any:
    """Returns a copy made of JSON's types. `convert` may turn others into them, or raise `ValueError`."""
    if depth > DEEPEST:
        raise InvalidCall.because(f"{path[:100]} is nested too deeply, or contains itself")
    # Types are matched exactly: a subclass can hold state that JSON would drop.
    if value is None or type(value) is bool:
        return value
    if type(value) is int:
        if not -(2**63) <= value < 2**64:
            raise InvalidCall.because(f"{path} does not fit 64 bits")
        return value
    if type(value) is float:
        if not math.isfinite(value):
            raise InvalidCall.because(f"{path} is {value}, which JSON cannot hold")
        return value
    if type(value) is str:
        try:
            value.encode()
        except UnicodeEncodeError:
            raise InvalidCall.because(f"{path} is not valid Unicode") from None
        return value
    if type(value) is list or type(value) is tuple:
        return [exact(item, f"{path}[{index}]", convert, depth + 1) for index, item in enumerate(value)]
    if type(value) is dict:
        if any(type(key) is not str for key in value):
            raise InvalidCall.because(f"{path} has a key that is not a string")
        return {
            exact(key, f"a key of {path}"): exact(item, f"{path}.{key}", convert, depth + 1)
            for key, item in value.items()
        }
    if convert:
        try:
            return exact(convert(value), path, depth=depth)
        except Inexact as flaw:
            raise InvalidCall.because(f"{path} {flaw}") from None
        except ValueError:
            pass
    raise InvalidCall.because(f"{path} is of type {type(value).__name__}, which has no exact form in JSON")
