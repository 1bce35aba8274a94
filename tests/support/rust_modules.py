"""Reads which of a Rust crate's modules import from which."""

import re
from collections.abc import Iterator
from pathlib import Path

Name = tuple[str, ...]

COMMENT = re.compile(r"^\s*//.*", re.MULTILINE)
USE = re.compile(r"\buse ([\w{][^;\"]*);")
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def paths_in(tree: str) -> Iterator[tuple[Name, str]]:
    """Each path of a `use` tree, with the name that it binds."""
    prefixes: list[Name] = [()]
    for text, delimiter in re.findall(r"([^{},]*)([{},]|$)", tree):
        text, _, alias = text.strip().partition(" as ")
        path = prefixes[-1] + tuple(part for part in text.split("::") if part)
        if delimiter == "{":
            prefixes.append(path)
            continue
        if text:
            path = path[:-1] if path[-1] == "self" else path
            yield path, alias or path[-1]
        if delimiter == "}":
            prefixes.pop()


class Crate:
    def __init__(self, source: Path) -> None:
        self.texts: dict[Name, str] = {}
        for file in source.rglob("*.rs"):
            module = file.relative_to(source).with_suffix("").parts
            if "tests" in module or module == ("main",):
                continue
            text = COMMENT.sub("", file.read_text()).partition("\n#[cfg(test)]\nmod tests {")[0]
            # Indented, it is in an inline module, and means this file.
            text = text.replace("    use super::", "    use self::")
            self.texts[() if module == ("lib",) else module] = text
        self.uses = {
            module: [pair for tree in USE.findall(text) for pair in paths_in(tree)]
            for module, text in self.texts.items()
        }

    def home_of(self, path: Name, start: Name) -> Name:
        """The module that defines what `path` names in the module `start`, past any re-export."""
        module = start
        for place, part in enumerate(path):
            if part == "crate":
                module = ()
            elif part == "super":
                module = module[:-1]
            elif (*module, part) in self.texts:
                module = (*module, part)
            elif part not in ("self", "*"):
                # In first place, an unknown name is another crate.
                source = self.source_of(part, module) if place else None
                return self.home_of(source + path[place + 1 :], module) if source else module
        return module

    def source_of(self, name: str, module: Name) -> Name | None:
        for path, bound in self.uses[module]:
            if bound == name and path != ("self", name):
                return path
        for path, bound in self.uses[module]:
            child = (*module, *path[:-1])
            # The second form is how a macro such as `words!` declares a type.
            declaration = rf"pub \w+ {name}\b|^\w+! ?[({{]\s*(#\[.*\]\s*)*{name}\b"
            if bound == "*" and re.search(declaration, self.texts.get(child, ""), re.MULTILINE):
                return (*path[:-1], name)
        return None

    def imports(self) -> Iterator[tuple[Name, Name]]:
        """Each module, with a module that it imports from."""
        for module, text in self.texts.items():
            inline = INLINE_PATH.findall(USE.sub("", text))
            paths = [path for path, _ in self.uses[module]] + [tuple(path.split("::")) for path in inline]
            for path in paths:
                yield module, self.home_of(path, module)
