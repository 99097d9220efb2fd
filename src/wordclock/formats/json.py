"""The result itself, with times rounded to milliseconds."""

import json
from math import isfinite
from typing import Any

from wordclock.errors import OutputError
from wordclock.formats.render_input import RenderInput

TIMES = frozenset({"start", "end", "duration", "overlap", "valid_start", "valid_end"})
AS_THEY_ARE = (str, int, type(None))


def _plain(value: Any, scale: int, key: str = "") -> Any:
    if isinstance(value, AS_THEY_ARE):
        return value
    if isinstance(value, float):
        if not isfinite(value):
            return None  # JSON has no infinity
        return round(value * scale) / scale if key in TIMES else value
    if isinstance(value, dict):
        return {name: _plain(item, scale, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, AS_THEY_ARE) else _plain(item, scale) for item in value]
    return _plain(value.tolist(), scale, key)  # NumPy's numbers and arrays


def render(request: RenderInput) -> str:
    words = [word for segment in request.transcript["segments"] for word in segment.get("words") or ()]
    lengths = (word.get("end", 0) - word.get("start", 0) for word in words)
    # A word of under a millisecond would be rounded away.
    scale = 10**9 if any(0 < length < 0.00099 for length in lengths) else 1000
    try:
        return json.dumps(_plain(dict(request.transcript), scale), ensure_ascii=False) + "\n"
    except RecursionError:
        raise OutputError(f"cannot write {request.output or 'json'}: a field is nested too deeply") from None
