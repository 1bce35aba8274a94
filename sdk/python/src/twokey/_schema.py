"""Checking edited arguments against a tool's JSON Schema. Only the framework adapters need this."""

from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from jsonschema.validators import validator_for  # type: ignore[import-untyped]
from referencing import Registry


def require_fit(schema: Mapping[str, Any], asked: Mapping[str, Any], edited: Mapping[str, Any]) -> None:
    """Raises for what the edit made wrong. Frameworks forgive a model some flaws, such as "1" for 1."""
    # A tool would ignore a misspelled name, and run with its default.
    closed = {"additionalProperties": False, **schema} if "properties" in schema else schema
    kind = validator_for(schema, Draft202012Validator)
    # An empty registry keeps a `$ref` from being fetched.
    validator = kind(closed, format_checker=kind.FORMAT_CHECKER, registry=Registry())

    def flaws(arguments: Mapping[str, Any]) -> set[str]:
        return {
            f"{flaw.json_path.replace('$', 'arguments', 1)}: {flaw.message}"
            for flaw in validator.iter_errors(arguments)
        }

    if new := flaws(edited) - flaws(asked):
        raise ValueError(min(new))
