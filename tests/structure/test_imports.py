"""Imports run one way. Within a crate the compiler allows circles, so these tests look for them."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from support.rust_modules import Crate

ROOT = Path(__file__).parents[2]
SOURCES = [ROOT / "src", ROOT / "app/src", *sorted(ROOT.glob("crates/*/src"))]

# Each may import only from those before it.
ENGINE_FOLDERS = ["model", "store", "requests", "people", "agents", "proposals", "audit", "notify", "operations"]


def circle_in(source):
    """Sibling modules that import each other, directly or through others. Each stands for all within it."""
    graph = defaultdict(set)
    for importer, imported in Crate(source).imports():
        for depth, (ours, theirs) in enumerate(zip(importer, imported, strict=False), start=1):
            if ours != theirs:
                graph["::".join(importer[:depth])].add("::".join(imported[:depth]))
                break
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as circle:
        return set(circle.args[1])
    return None


def test_a_circle_is_found_through_a_re_export(tmp_path):
    (tmp_path / "page").mkdir()
    (tmp_path / "lib.rs").write_text("mod page;")
    (tmp_path / "page.rs").write_text("mod card;\nmod list;\npub use card::*;")
    (tmp_path / "page/card.rs").write_text("use super::{list::{self, Row}};\npub struct Card;")
    (tmp_path / "page/list.rs").write_text("pub struct Row;")
    assert circle_in(tmp_path) is None

    (tmp_path / "page/list.rs").write_text("pub struct Row(crate::page::Card);")
    assert circle_in(tmp_path) == {"page::card", "page::list"}


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: str(source.relative_to(ROOT)))
def test_no_modules_import_each_other(source):
    assert circle_in(source) is None


def test_the_engine_s_folders_import_only_from_those_below():
    engine = Crate(ROOT / "crates/engine/src")
    for place, folder in enumerate(ENGINE_FOLDERS):
        imported = {theirs[0] for ours, theirs in engine.imports() if ours[:1] == (folder,) and theirs}
        assert folder in imported or "model" in imported
        assert not imported & set(ENGINE_FOLDERS[place + 1 :]), folder

    for module, uses in engine.uses.items():
        if module[:1] in [("model",), ("store",)]:
            assert "Engine" not in [name for _, name in uses], module
