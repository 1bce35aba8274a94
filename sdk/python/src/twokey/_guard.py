"""The decorator that puts a plain function behind Twokey."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar, cast, overload

from ._call import Call, Evidence
from ._client import AsyncClient, Client
from ._edit import Edit, EditCheck, before
from ._report import Permit
from ._settings import Settings
from ._signature import by_name, rebound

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
    accepts_edits: bool = False,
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
    accepts_edits: bool = False,
    settings: Settings | None = None,
) -> F | Callable[[F], F]:
    """Runs each call of the function only if it is approved, and otherwise raises a `NotRun`.

    The parameters in `omit`, and a method's `self` or `cls`, are no part of what is approved.

    With `accepts_edits`, an operator may change the arguments. The result then carries a note for the model: before
    it, if it is text, and otherwise as `{"twokey": note, "result": result}`.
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
            arguments = by_name(signature.bind(*args, **kwargs), hidden)
            text = summary(arguments) if callable(summary) else summary
            files = list(evidence(arguments)) if evidence else []
            return Call(
                name, arguments, summary=text, mutation_verb=mutation_verb, egress_target=egress_target, evidence=files
            )

        def check(args: tuple[Any, ...], kwargs: dict[str, Any]) -> EditCheck | None:
            return (
                functools.partial(rebound, function, signature.bind(*args, **kwargs), hidden) if accepts_edits else None
            )

        def run(args: tuple[Any, ...], kwargs: dict[str, Any], edit: Edit | None) -> Any:
            if not edit:
                return function(*args, **kwargs)
            # A copy, so that the note still says what the function was given.
            edited = rebound(function, signature.bind(*args, **kwargs), hidden, copy.deepcopy(edit.arguments))
            return function(*edited.args, **edited.kwargs)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            client = Client(settings, source="guard")
            permit = client.approve(lambda: describe(args, kwargs), check_edit=check(args, kwargs))
            return _noted(client.execute(permit, lambda: run(args, kwargs, permit.edit)), permit)

        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            client = AsyncClient(settings, source="guard")
            permit = await client.approve(lambda: describe(args, kwargs), check_edit=check(args, kwargs))
            return _noted(await client.execute(permit, lambda: run(args, kwargs, permit.edit)), permit)

        return cast(F, functools.wraps(function)(guarded_async if inspect.iscoroutinefunction(function) else guarded))

    return decorate if function is None else decorate(function)


def _noted(result: object, permit: Permit) -> object:
    # Only a caller that accepts edits expects a changed result, so a comment alone must leave it as it is.
    if not (permit.edit and permit.note):
        return result
    return before(permit.note, result) if isinstance(result, str) else {"twokey": permit.note, "result": result}
