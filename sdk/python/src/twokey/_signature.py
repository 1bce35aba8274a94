"""Between a function's parameters and a call's arguments, in both directions."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints

from ._refusals import InvalidCall
from ._typed import is_form_of, typed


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
        if name in before and is_form_of(before[name], value):
            return before[name]
        kind = _annotation(function, parameter)
        if parameter.kind is parameter.VAR_POSITIONAL:
            kind = list[kind]  # type: ignore[valid-type]
        try:
            return typed(value, kind, before.get(name))
        except ValueError:
            raise ValueError(f"{name} does not fit its parameter, {parameter}") from None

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
