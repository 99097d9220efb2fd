"""The cache folder, and atomic writes."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


def cache_folder(name: str) -> Path:
    """Return a folder of the user's cache, made on first use. It can hold transcripts, so it is private."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("WORDCLOCK_CACHE") or caches / "wordclock") / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished without an error."""
    scratch = path.with_name(f".wordclock-{secrets.token_hex(8)}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remembered(folder: Path | None, name: str, find: Callable[[], Any]) -> Any:
    """Return what `find` gives, cached as JSON. Where that cannot be written, each run calls `find`."""
    if folder is None:
        return find()
    with suppress(OSError, ValueError):
        return json.loads((folder / name).read_bytes())
    found = find()
    with suppress(OSError), replacing(folder / name) as scratch:
        folder.mkdir(parents=True, exist_ok=True)
        scratch.write_text(json.dumps(found))
    return found
