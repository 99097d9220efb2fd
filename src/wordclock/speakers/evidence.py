"""What each window tells of its speakers, as JSON values that can be saved, and the same for a recording."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from wordclock.backends.base import Floats, Ints
from wordclock.speakers.campplus import SIZE
from wordclock.speakers.subsegments import Subsegments
from wordclock.vad.loudness import Flags


class WindowVoices(TypedDict):
    """Arrays in base64, which is quick to write and keeps an hour in 2 MB."""

    spans: str  # int32 (subsegments, 3): first frame and stop on the media's clock, and whether two speak
    embeddings: str  # float16
    agreement: str  # float16
    is_narrowband: bool


class Evidence(NamedTuple):
    spans: Ints  # (subsegments, 2), in frames
    overlapped: Flags
    embeddings: Floats
    pairs: Ints  # (2, links): subsegments that the segmentation network saw together
    agreement: Floats  # (links,): the probability that the two share a speaker
    narrowband: float = 0.0  # the share of the windows that sound like a telephone line


def window_voices(
    subsegments: Subsegments, embeddings: Floats, first_frame: int, is_narrowband: bool
) -> WindowVoices:
    return WindowVoices(
        spans=_encoded(np.column_stack([subsegments.spans + first_frame, subsegments.overlapped]), "<i4"),
        embeddings=_encoded(embeddings, "<f2"),
        agreement=_encoded(subsegments.agreement, "<f2"),
        is_narrowband=is_narrowband,
    )


def joined_evidence(windows: Sequence[WindowVoices]) -> Evidence:
    spans, pairs = [np.zeros((0, 3), np.int64)], [np.zeros((2, 0), np.int64)]
    agreement, count = [np.zeros(0)], 0
    for window in windows:
        spans.append(np.frombuffer(b64decode(window["spans"]), "<i4").reshape(-1, 3))
        size = len(spans[-1])
        table = np.frombuffer(b64decode(window["agreement"]), "<f2").reshape(size, size)
        linked = ~np.isnan(table) & ~np.eye(size, dtype=bool)
        pairs.append(np.array(np.nonzero(linked)) + count)
        agreement.append(table[linked])
        count += size
    embeddings = np.frombuffer(b"".join(b64decode(window["embeddings"]) for window in windows), "<f2")
    rows = np.concatenate(spans)
    return Evidence(
        rows[:, :2],
        rows[:, 2] > 0,
        embeddings.reshape(-1, SIZE).astype(np.float32),
        np.concatenate(pairs, axis=1),
        np.concatenate(agreement, dtype=np.float32),
        sum(window["is_narrowband"] for window in windows) / max(len(windows), 1),
    )


def _encoded(values: NDArray[Any], dtype: str) -> str:
    return b64encode(values.astype(dtype).tobytes()).decode()
