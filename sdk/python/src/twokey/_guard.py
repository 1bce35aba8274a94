"""The decorator that puts a plain function behind Twokey."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast, overload

from ._call import Call, Evidence
from ._client import AsyncClient, Client
from ._refusals import InvalidCall
from ._settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
Summary = str | Callable[[dict[str, Any]], str]
Files = Callable[[dict[str, Any]], Iterable[Evidence]]


@overload
def guard(function: F, /) -> F: ...
@overload
def guard(
    *,
    tool: str | None = None,
    summary: Summary | None = None,
    mutation_verb: str | None = None,
    egress_target: str | None = None,
    evidence: Files | None = None,
    omit: Collection[str] = (),
    settings: Settings | None = None,
) -> Callable[[F], F]: ...
def guard(
    function: F | None = None,
    /,
    *,
    tool: str | None = None,
    summary: Summary | None = None,
    mutation_verb: str | None = None,
    egress_target: str | None = None,
    evidence: Files | None = None,
    omit: Collection[str] = (),
    settings: Settings | None = None,
) -> F | Callable[[F], F]:
    """Runs each call of the function only if it is approved, and otherwise raises a `NotRun`.

    The parameters in `omit`, and a method's `self` or `cls`, are no part of what is approved.
    """

    def decorate(function: F) -> F:
        if not callable(function):
            raise TypeError("@guard takes its options by name, as in @guard(tool='mail.send')")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("@guard cannot guard a generator, whose body would run after its outcome is reported")
        name = tool or function.__name__
        signature = inspect.signature(function)
        if unknown := set(omit) - set(signature.parameters):
            raise TypeError(f"{name} has no parameter {min(unknown)!r} to omit")
        hidden = {*omit, *({"self", "cls"} & set(list(signature.parameters)[:1]))}

        def describe(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
            arguments = _by_name(signature.bind(*args, **kwargs), hidden)
            text = summary(arguments) if callable(summary) else summary
            files = list(evidence(arguments)) if evidence else []
            return Call(
                name, arguments, summary=text, mutation_verb=mutation_verb, egress_target=egress_target, evidence=files
            )

        client = (AsyncClient if inspect.iscoroutinefunction(function) else Client)(settings, source="guard")

        def guarded(*args: Any, **kwargs: Any) -> Any:
            return client.run(lambda: describe(args, kwargs), lambda: function(*args, **kwargs))

        # Frameworks look for `async def` to decide how to call a tool.
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            return await guarded(*args, **kwargs)

        return cast(F, functools.wraps(function)(guarded if isinstance(client, Client) else guarded_async))

    return decorate if function is None else decorate(function)


def _by_name(bound: inspect.BoundArguments, hidden: set[str]) -> dict[str, Any]:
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
