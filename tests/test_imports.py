"""The source's modules depend on each other in one direction, and only a few know a given model."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import wordclock

ROOT = Path(wordclock.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}
# A folder may import from those before it.
LAYERS = (
    "backends text media asr vad windows subtitles formats timing verify verbatim speakers pipeline "
    "editing batch web server cli"
)


def imports(module):
    """Also those inside functions, and those that only a type checker sees."""
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "wordclock":
            home = node.module.partition(".")[2]
            for name in (f"{home}.{alias.name}".lstrip(".") for alias in node.names):
                yield name if name in MODULES else home


def test_there_is_no_import_cycle():
    TopologicalSorter({module: set(imports(module)) - {module} for module in MODULES}).prepare()


def test_folders_import_only_from_earlier_ones():
    rank = {folder: place for place, folder in enumerate(LAYERS.split())}
    pairs = {(module.split(".")[0], other.split(".")[0]) for module in MODULES for other in imports(module)}
    assert {(a, b) for a, b in pairs if a in rank and b in rank and rank[a] < rank[b]} == set()


def test_few_modules_know_whisper():
    knowing = {
        module for module in MODULES if any(other.startswith("asr.whisper") for other in imports(module))
    }
    allowed = "asr.whisper", "asr.loading", "timing.classic", "compat"
    assert {module for module in knowing if not module.startswith(allowed)} == set()
