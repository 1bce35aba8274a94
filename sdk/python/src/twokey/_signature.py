"""Between a function's parameters and a call's arguments, in both directions."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from ._edit import same
from ._refusals import InvalidCall


def by_name(bound: inspect.BoundArguments, hidden: set[str]) -> dict[str, Any]:
    bound.apply_defaults()
    arguments: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if name in hidden:
            continue
        # Flattened, so that a rule finds `args.to` however the function takes it.
        named = value if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        if twice := arguments.keys() & named.keys():
            raise InvalidCall.because(f"two arguments are named {min(twice)!r}")
        arguments.update(named)
    return arguments


def rebound(
    function: Callable[..., Any], asked: inspect.BoundArguments, hidden: set[str], edited: dict[str, Any]
) -> inspect.BoundArguments:
    """The same call with an operator's arguments. Raises `ValueError` if they do not fit."""
    before, rest, values = by_name(asked, hidden), dict(edited), dict(asked.arguments)

    def take(name: str, parameter: inspect.Parameter) -> Any:
        if name not in rest:
            raise ValueError(f"{name} is missing")
        value = rest.pop(name)
        if name in before and same(before[name], value):
            return before[name]
        kind = _annotation(function, parameter)
        if not _fits(value, list[kind] if parameter.kind is parameter.VAR_POSITIONAL else kind):  # type: ignore[valid-type]
            raise ValueError(f"{name} does not fit its parameter, {parameter}")
        return value

    for name, parameter in asked.signature.parameters.items():
        if name in hidden:
            continue
        if parameter.kind is not parameter.VAR_KEYWORD:
            values[name] = take(name, parameter)
        else:
            values[name] = {key: take(key, parameter) for key in list(rest) if key not in hidden}
    if rest:
        raise ValueError(f"{min(rest)} is not an argument that can be given")
    return inspect.BoundArguments(asked.signature, values)


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    if parameter.annotation is parameter.empty:
        return Any
    # One at a time, since an omitted parameter's type may be imported for type checkers only.
    alone = SimpleNamespace(__annotations__={"it": parameter.annotation})
    return get_type_hints(alone, getattr(inspect.unwrap(function), "__globals__", {}), include_extras=True)["it"]


def _fits(value: object, kind: Any) -> bool:
    """False also where it cannot be told."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind is Any or kind is object:
        return True
    if origin is Annotated:
        return all(isinstance(note, str) for note in parts[1:]) and _fits(value, parts[0])
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return any(type(value) is type(part) and value == part for part in parts)
    if origin in (list, Sequence, Iterable):
        return isinstance(value, list) and all(_fits(item, parts[0]) for item in value if parts)
    if origin in (dict, Mapping):
        return isinstance(value, dict) and all(all(map(_fits, pair, parts)) for pair in value.items())
    return type(value) is (NoneType if kind is None else kind) or (kind is float and type(value) is int)
