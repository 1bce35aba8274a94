"""Whether a program written against one OpenAPI document works with another."""

import re
from collections.abc import Iterator
from typing import Any

from support.callers import Json

PROSE = {"description", "summary", "title", "examples", "tags"}
LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
STRUCTURE = {"type", "const", "properties", "required", "items", "additionalProperties", "default", "deprecated"}


def snapshot(node: Any, holds_names: bool = False) -> Any:
    """The document without its prose."""
    if isinstance(node, list):
        return [snapshot(each) for each in node]
    if not isinstance(node, dict):
        return node
    if holds_names:
        return {name: snapshot(value) for name, value in node.items()}
    return {
        name: value if name == "default" and "200" not in node else snapshot(value, name == "properties")
        for name, value in node.items()
        if name not in PROSE
    }


def breaks(old: Json, new: Json) -> list[str]:
    """Between two snapshots."""
    return list(dict.fromkeys(_document(old, new)))


def _document(old: Json, new: Json) -> Iterator[str]:
    for name, scheme in old["components"]["securitySchemes"].items():
        if new["components"]["securitySchemes"].get(name) != scheme:
            yield f"the security scheme {name} has changed"
    for route, methods in old["paths"].items():
        for method, before in methods.items():
            where, after = f"{method.upper()} {route}", new["paths"].get(route, {}).get(method)
            if after is None:
                yield f"{where} is gone"
                continue
            if before["operationId"] != after["operationId"]:
                yield f"{where} has another operationId"
            if after.get("security") and any(way not in after["security"] for way in before.get("security") or [{}]):
                yield f"{where} no longer takes one way to authenticate"
            bodies = _bodies(after)
            for name, schema in _bodies(before).items():
                if name in bodies:
                    comparison = _Comparison(old, new, is_input=name == "input")
                    yield from comparison.schemas(schema, bodies[name], f"{where} {name}", ())
                else:
                    yield f"{where} {name} is gone"


def _bodies(operation: Json) -> Json:
    names = {"200": "answer", "default": "error"}
    bodies = {names.get(status, status): body for status, body in operation["responses"].items()}
    bodies["input"] = operation.get("requestBody", {})
    json = {name: body.get("content", {}).get("application/json") for name, body in bodies.items()}
    return {name: content["schema"] for name, content in json.items() if content}


def _merge(one: Json, other: Json) -> Json:
    merged = one | other
    if "properties" in one and "properties" in other:
        merged["properties"] = one["properties"] | other["properties"]
        merged["required"] = one.get("required", []) + other.get("required", [])
    return merged


def _forms(schema: Json | bool, document: Json) -> list[Json]:
    """Its alternatives, each of one type and perhaps one value. So names and nesting of schemas do not matter."""
    if isinstance(schema, bool):
        return [{}] if schema else []
    rest = dict(schema)
    if reference := rest.pop("$ref", None):
        choices = _forms(document["components"]["schemas"][reference.rpartition("/")[2]], document)
    elif either := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        choices = [form for each in either for form in _forms(each, document)]
    elif isinstance(rest.get("type"), list):
        choices = [{"type": each} for each in rest.pop("type")]
    elif "enum" in rest:
        choices = [{"const": value} for value in rest.pop("enum")]
    else:
        return [rest]
    return [form for choice in choices for form in _forms(_merge(rest, choice), document)]


class _Comparison:
    """An input must take all that it took. An answer keeps its fields and values, and gains no other type."""

    def __init__(self, old: Json, new: Json, is_input: bool) -> None:
        self.old, self.new, self.is_input = old, new, is_input

    def schemas(self, old: Any, new: Any, path: str, within: tuple[Any, ...]) -> Iterator[str]:
        if (old, new) in within:
            return
        before, after = _forms(old, self.old), _forms(new, self.new)
        for form in before:
            kind = form.get("type")
            typed = [each for each in after if self._holds(each.get("type"), kind)]
            fitting = [each for each in typed if "const" not in each or each["const"] == form.get("const")]
            if fitting:
                yield from min((list(self._form(form, each, path, (*within, (old, new)))) for each in fitting), key=len)
            elif typed and "const" in form:
                yield f"{path} has lost the value {form['const']!r}"
            elif typed and self.is_input:
                yield f"{path} now takes only some values"
            elif not typed and (self.is_input or kind != "null"):
                yield f"{path} is no longer of type {kind or 'any'}"
        if not self.is_input:
            for kind in (form.get("type") for form in after):
                if all(form.get("type") not in (kind, None) for form in before):
                    yield f"{path} can now be of type {kind or 'any'}"

    def _holds(self, new: str | None, old: str | None) -> bool:
        if self.is_input:
            return new in (old, None) or (old, new) == ("integer", "number")
        return old in (new, None)

    def _form(self, old: Json, new: Json, path: str, within: tuple[Any, ...]) -> Iterator[str]:
        fields, was_required, required = new.get("properties", {}), old.get("required", []), new.get("required", [])
        for name, field in old.get("properties", {}).items():
            if name not in fields:
                yield f"{path}.{name} is gone"
                continue
            yield from self.schemas(field, fields[name], f"{path}.{name}", within)
            if not self.is_input and name in was_required and name not in required:
                yield f"{path}.{name} can now be absent"
        if "items" in old or "items" in new:
            yield from self.schemas(old.get("items", True), new.get("items", True), f"{path}[]", within)
        others = [form.get("additionalProperties", True) for form in (old, new)]
        if isinstance(others[0], dict) or (self.is_input and others[1] is not True):
            yield from self.schemas(*others, f"{path}.*", within)
        if self.is_input:
            yield from (f"{path}.{name} is now required" for name in required if name not in was_required)
            yield from _narrowings(old, new, path)
        elif "format" in old and old["format"] != new.get("format"):
            yield f"{path} has changed its format from {old['format']} to {new.get('format')}"


def _narrowings(old: Json, new: Json, path: str) -> Iterator[str]:
    if old.get("default") is not None and old["default"] != new.get("default"):
        yield f"{path} has changed its default from {old['default']!r} to {new.get('default')!r}"
    for keyword in sorted(new.keys() - STRUCTURE):
        before, after = old.get(keyword), new[keyword]
        # Any other keyword counts as narrower once it differs.
        is_wider = before is not None and (
            (keyword == "pattern" and _allows_more_characters(before, after))
            or (keyword in LOWER_BOUNDS and after < before)
            or (keyword in UPPER_BOUNDS and after > before)
        )
        if before != after and not is_wider:
            yield f"{path} has narrowed its {keyword} from {before} to {after}"


def _allows_more_characters(before: str, after: str) -> bool:
    """For two patterns that are each one repeated class of characters."""
    old, new = (re.fullmatch(r"\^(\[[^^\]][^\]]*\])(\{[0-9,]+\})\$", pattern) for pattern in [before, after])
    if not (old and new and old[2] == new[2] and before.isascii() and "\\" not in before):
        return False
    return all(re.match(new[1], chr(code)) for code in range(128) if re.match(old[1], chr(code)))
