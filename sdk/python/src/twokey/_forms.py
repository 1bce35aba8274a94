"""The types beside JSON's own that have one exact form in it, in both directions."""

import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from enum import Enum, Flag
from typing import Any
from uuid import UUID

# A Decimal is written out in full, which 1E+999999999 must not be.
LARGEST_EXPONENT = 1000


class Inexact(ValueError):
    """Its text continues a sentence that starts with the argument's name."""


def _decimal_text(number: Decimal) -> str:
    if not number.is_finite():
        raise Inexact(f"is {number}, which is no amount")
    if abs(number.adjusted()) > LARGEST_EXPONENT:
        raise Inexact("is too large or too small to write out")
    # Text, since the server reads a JSON number with a fraction as a double.
    return format(number, "f")


def _decimal(text: str) -> Decimal:
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
        raise ValueError
    return Decimal(text)


def _datetime_text(moment: datetime) -> str:
    if moment.utcoffset() is None:
        raise Inexact("is a datetime without a time zone, so an approver cannot tell when it is")
    return moment.isoformat()


# By exact type, since a subclass can hold more, as the nanoseconds of a pandas Timestamp are.
TEXTS: dict[type, tuple[Callable[[Any], str], Callable[[str], object]]] = {
    Decimal: (_decimal_text, _decimal),
    date: (date.isoformat, date.fromisoformat),
    datetime: (_datetime_text, datetime.fromisoformat),
    UUID: (str, UUID),
}


def has_form(kind: object) -> bool:
    return isinstance(kind, type) and (kind in TEXTS or issubclass(kind, Enum))


def json_form(value: object) -> object:
    """Raises `ValueError` if there is none."""
    if isinstance(value, Flag):
        raise Inexact("is a Flag, whose bits an approver cannot read: pass a list of names")
    if isinstance(value, Enum):
        return json_form(value.value) if has_form(type(value.value)) else value.value
    if type(value) not in TEXTS:
        raise ValueError
    write, _ = TEXTS[type(value)]
    return write(value)


def from_text(text: object, kind: type) -> object:
    """Raises `ValueError` unless the text is the value's own form, since the parsers round and guess."""
    write, read = TEXTS[kind]
    if not isinstance(text, str):
        raise ValueError
    value = read(text)
    if write(value) != (re.sub("Z$", "+00:00", text) if kind is datetime else text):
        raise ValueError
    return value
