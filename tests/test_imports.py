"""The source's folders depend on each other in one direction."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import wordclock

ROOT = Path(wordclock.__file__).parent


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "wordclock":
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def test_imports_run_one_way():
    needs = defaultdict(set)
    for path in ROOT.rglob("*.py"):
        part = Path(path.relative_to(ROOT).parts[0]).stem
        needs[part] |= set(imported_parts(path)) - {part}
    order = list(TopologicalSorter(needs).static_order())
    route = ["backends", "media", "whisper", "timing", "windows", "hearing", "pipeline", "jobs", "cli"]
    assert [part for part in order if part in route] == route
