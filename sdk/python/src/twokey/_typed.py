"""An operator's JSON, as the value that a function expects in its place."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from ._edit import same
from ._exact import exact
from ._forms import TEXTS, from_text, has_form, json_form
from ._refusals import InvalidCall


def is_form_of(value: object, shown: object) -> bool:
    try:
        return same(exact(value, "value", json_form), shown)
    except InvalidCall:
        return False


def typed(value: object, kind: Any, asked: object) -> Any:
    """Raises `ValueError` if it does not fit, or that cannot be told. `asked` is what the caller gave in this place."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind is Any or kind is object:
        return _like(value, asked)
    if origin is Annotated and all(isinstance(note, str) for note in parts[1:]):
        return typed(value, parts[0], asked)
    if origin in (Union, UnionType):
        # "5" fits both of `str | Decimal`, so the caller's own choice comes first.
        for part in sorted(parts, key=lambda part: part is not type(asked)):
            with contextlib.suppress(ValueError):
                return typed(value, part, asked)
    if origin is Literal or (isinstance(kind, type) and issubclass(kind, Enum)):
        for choice in parts or kind:
            if is_form_of(choice, value):
                return choice
    if origin in (list, Sequence, Iterable) and isinstance(value, list):
        return _items(value, parts[0] if parts else Any, asked)
    if origin in (dict, Mapping) and isinstance(value, dict):
        key_kind, item_kind = parts or (Any, Any)
        earlier = asked if isinstance(asked, dict) else {}
        return {typed(key, key_kind, None): typed(item, item_kind, earlier.get(key)) for key, item in value.items()}
    if isinstance(kind, type) and kind in TEXTS:
        # What the operator left alone keeps all that it had, such as its named time zone.
        return asked if type(asked) is kind and is_form_of(asked, value) else from_text(value, kind)
    if type(value) is (NoneType if kind is None else kind) or (kind is float and type(value) is int):
        return value
    raise ValueError


def _items(values: list[object], kind: Any, asked: object) -> list[object]:
    earlier = list(asked) if isinstance(asked, list | tuple) and asked else [None]
    # An added item is read as the last one was.
    return [typed(item, kind, earlier[min(index, len(earlier) - 1)]) for index, item in enumerate(values)]


def _like(value: object, asked: object) -> object:
    """Without an annotation, a function that was given a Decimal must not get text."""
    if value is not None and has_form(type(asked)):
        return typed(value, type(asked), asked)
    return typed(value, type(value), asked) if isinstance(value, list | dict) else value
