"""The command line, read from `--help`, and whether a script written against one works with another."""

import re
from collections.abc import Iterator

from frozen.release import FOLDER, succeed
from support.callers import Json

FLAG = re.compile(r"(?:(-\w), )?(--[\w-]+)(?:\.\.\.)?( <\w+>)?")
POSITIONAL = re.compile(r"([<\[])(\w+)[>\]](\.\.\.)?")


def snapshot() -> Json:
    # Secrets are no flags, so the help does not name all variables.
    folders = [FOLDER.parents[1] / folder for folder in ["src", "crates/client/src"]]
    sources = [file.read_text() for folder in folders for file in folder.rglob("*.rs")]
    variables = {name for source in sources for name in re.findall(r'"(TWOKEY_[A-Z_]+)"', source)}
    return {"commands": dict(_commands([])), "variables": sorted(variables)}


def _commands(words: list[str]) -> Iterator[tuple[str, Json]]:
    text = succeed(*words, "-h")
    usage = re.findall(r"^Usage: (.*)", text, re.MULTILINE)[0]
    flags, positionals = {}, []
    for entry in _section(text, "Options"):
        short, name, value = _match(FLAG, entry)
        flags[name] = {"short": short, "takes_value": bool(value), "required": name in usage.split(), **_notes(entry)}
    for entry in _section(text, "Arguments"):
        bracket, name, dots = _match(POSITIONAL, entry)
        positionals.append({"name": name, "required": bracket == "<", "repeats": bool(dots), **_notes(entry)})
    yield " ".join(["twokey", *words]), {"flags": flags, "positionals": positionals}
    for name in (entry.split()[0] for entry in _section(text, "Commands")):
        if name != "help":
            yield from _commands([*words, name])


def _match(pattern: re.Pattern[str], entry: str) -> tuple[str, ...]:
    match = pattern.match(entry)
    assert match, f"cannot read this line of the help: {entry}"
    return match.groups()


def _section(text: str, title: str) -> list[str]:
    """Its entries, each on one line."""
    body = text.partition(f"\n{title}:\n")[2].partition("\n\n")[0]
    return [" ".join(entry.split()) for entry in re.split(r"\n(?! {7})", body) if entry]


def _notes(entry: str) -> Json:
    notes = dict(re.findall(r"\[(default|env|possible values): ([^\]]*)\]", entry))
    default, values = notes.get("default", ""), notes.get("possible values")
    return {
        # One of several words describes the default, and may be reworded.
        "default": default if default and " " not in default else None,
        "variable": notes.get("env", "").partition("=")[0] or None,
        "values": values.split(", ") if values else None,
    }


def breaks(old: Json, new: Json) -> list[str]:
    found = [f"the variable {name} is gone" for name in old["variables"] if name not in new["variables"]]
    for name, command in old["commands"].items():
        found += _command(command, new["commands"][name], name) if name in new["commands"] else [f"{name} is gone"]
    return found


def _command(old: Json, new: Json, command: str) -> Iterator[str]:
    # A positional is known by its place, whatever the help calls it.
    before, after = ({**each["flags"], **dict(enumerate(each["positionals"]))} for each in (old, new))
    for key, argument in (after | before).items():
        where = f"{command} {argument.get('name', key)}"
        if key not in after:
            yield f"{where} is gone"
            continue
        if after[key]["required"] and not before.get(key, {}).get("required"):
            yield f"{where} is now required"
        if key in before:
            yield from _argument(before[key], after[key], where)


def _argument(old: Json, new: Json, where: str) -> Iterator[str]:
    for trait in ["short", "variable", "default", "repeats"]:
        if old.get(trait) and old[trait] != new[trait]:
            yield f"{where} has changed its {trait} from {old[trait]} to {new[trait]}"
    if old.get("takes_value") != new.get("takes_value"):
        yield f"{where} {'now takes' if new['takes_value'] else 'no longer takes'} a value"
    if new["values"] and not old["values"]:
        yield f"{where} now takes only some values"
    elif new["values"]:
        yield from (f"{where} has lost the value {value}" for value in old["values"] if value not in new["values"])
