"""The Python package's public names, and whether a program written against one set works with another."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import types
import typing
from collections.abc import Iterator
from typing import Any

import twokey
from support.callers import Json

POSITIONAL = {"POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"}


def snapshot() -> Json:
    adapters = [f"twokey.{each.name}" for each in pkgutil.iter_modules(twokey.__path__) if each.name[0] != "_"]
    found = {}
    for module in map(importlib.import_module, ["twokey", *adapters]):
        for name in module.__all__:
            found |= _describe(getattr(module, name), f"{module.__name__}.{name}")
    return found


def _describe(thing: Any, path: str) -> Json:
    if inspect.isclass(thing):
        return _class(thing, path)
    if inspect.isroutine(thing):
        return {path: {"is": "coroutine" if inspect.iscoroutinefunction(thing) else "function", **_signature(thing)}}
    return {path: {"is": "attribute", **({"value": thing} if isinstance(thing, str) else {})}}


def _class(cls: type, path: str) -> Json:
    """With the members that the package defines. Those of a framework's base class are the framework's promise."""
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "twokey"]
    bases = [base.__name__ for base in cls.__mro__[1:] if base in ours or base.__module__ == "builtins"]
    found = {path: {"is": "class", "bases": [name for name in bases if name[0] != "_"], **_signature(cls)}}
    attributes = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    attributes &= {name for base in ours for name in inspect.get_annotations(base)}
    attributes |= {name for base in ours for name in re.findall(r"self\.(\w+) = ", inspect.getsource(base))}
    for name in sorted(attributes.union(*map(vars, ours))):
        if name[0] != "_":
            found |= _describe(None if name in attributes else getattr(cls, name), f"{path}.{name}")
    return found


def _signature(function: Any) -> Json:
    signature = inspect.signature(function)
    parameters = {
        name: {"kind": each.kind.name, "types": _types(each.annotation), "default": _default(each)}
        for name, each in signature.parameters.items()
        if name != "self"
    }
    return {"parameters": parameters, "returns": _types(signature.return_annotation)}


def _default(parameter: inspect.Parameter) -> str | None:
    if parameter.default is parameter.empty:
        return None
    return "<function>" if inspect.isroutine(parameter.default) else repr(parameter.default)


def _types(annotation: Any) -> list[str]:
    """The members of a union, without modules or type arguments, whose spelling differs between Pythons."""
    if annotation is inspect.Parameter.empty:
        return ["Any"]
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return sorted({name for member in typing.get_args(annotation) for name in _types(member)})
    if typing.get_origin(annotation) is typing.Literal:
        return sorted(map(repr, typing.get_args(annotation)))
    if isinstance(annotation, typing.TypeVar):
        return ["Any"]
    if annotation in (None, types.NoneType):
        return ["None"]
    return [annotation if isinstance(annotation, str) else (typing.get_origin(annotation) or annotation).__name__]


def breaks(old: Json, new: Json) -> list[str]:
    return [found for name, thing in old.items() for found in _thing(thing, new.get(name), name)]


def _thing(old: Json, new: Json | None, name: str) -> Iterator[str]:
    if new is None:
        yield f"{name} is gone"
    elif old["is"] != new["is"]:
        yield f"{name} has changed from {old['is']} to {new['is']}"
    elif "value" in old and old["value"] != new.get("value"):
        yield f"{name} is no longer {old['value']!r}"
    elif "parameters" in old:
        yield from (f"{name} is no longer a {base}" for base in old.get("bases", []) if base not in new["bases"])
        if old["is"] != "class" and old["returns"] != ["Any"]:
            yield from (f"{name} can now return {each}" for each in new["returns"] if each not in old["returns"])
        yield from _parameters(old["parameters"], new["parameters"], name)


def _parameters(old: Json, new: Json, function: str) -> Iterator[str]:
    for place, (name, before) in enumerate(old.items()):
        where, after = f"{function}({name})", new.get(name)
        if after is None:
            yield f"{where} is gone"
            continue
        if after["kind"] not in (before["kind"], "POSITIONAL_OR_KEYWORD"):
            yield f"{where} is now {after['kind']}"
        elif before["kind"] in POSITIONAL and list(new).index(name) != place:
            yield f"{where} has moved"
        if before["default"] not in (None, after["default"]):
            yield f"{where} has changed its default from {before['default']} to {after['default'] or 'none at all'}"
        if not {"Any", "object"} & set(after["types"]):
            yield from (f"{where} no longer takes {each}" for each in before["types"] if each not in after["types"])
    for name, added in new.items():
        if name not in old and added["default"] is None and not added["kind"].startswith("VAR_"):
            yield f"{function}({name}) is now required"
