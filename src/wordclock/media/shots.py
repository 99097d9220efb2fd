"""Where a video cuts from one shot to the next."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from numpy.lib.stride_tricks import sliding_window_view

from wordclock.backends.base import Array, Floats
from wordclock.media.picture import decoded_frames

ROWS, COLUMNS, POOLED = 18, 32, 4  # a thumbnail's cells, and the pixels that are sampled across each
FLASH_FRAMES = 3  # a picture that returns after so few frames was not cut away from
NEIGHBOURS = 6  # frames to each side that show how much a shot moves; animation holds a drawing for up to 4
# A cut's change, as a share of the pictures' contrast and as a multiple of the motion around it.
# Both were chosen on the edits of benchmarks/shots.py.
LEAST_CHANGE, LEAST_RATIO = 0.3, 2.0
FAINT_CONTRAST = 4.0  # levels of 255; it keeps the noise of a black picture from counting as a change


def find_shots(container: InputContainer, video: VideoStream) -> list[float]:
    """Return the timestamp, in seconds, of each frame that follows a cut. Fades and dissolves are no cuts."""
    times, changes, ratios = measure_changes(container, video)
    return times[(changes > LEAST_CHANGE) & (ratios > LEAST_RATIO)].tolist()


def measure_changes(container: InputContainer, video: VideoStream) -> tuple[Array, Array, Array]:
    """Return each frame's time, its lasting change from the ones before, and that over nearby motion."""
    times: list[float] = []
    lasting: list[float] = []
    earlier: deque[Floats] = deque(maxlen=FLASH_FRAMES + 1)
    for time, thumbnail in _thumbnails(container, video):
        before = np.array(earlier or [thumbnail])
        contrast = max(_contrast(thumbnail), _contrast(before[0])) + FAINT_CONTRAST
        distances = (np.abs(before - thumbnail).mean(axis=(1, 2)) / contrast).tolist()
        times.append(time)
        lasting.append(distances[0])
        # No frame between two that are alike is a cut.
        for back in range(1, len(distances) + 1):
            lasting[-back] = min(lasting[-back], *distances[back - 1 :])
        earlier.appendleft(thumbnail)
    if not times:
        return np.zeros(0), np.zeros(0), np.zeros(0)
    around = np.delete(
        sliding_window_view(np.pad(lasting, NEIGHBOURS), 2 * NEIGHBOURS + 1), NEIGHBOURS, axis=1
    )
    motion = np.sort(around)[:, -2]  # the largest may be another cut
    return np.array(times), np.array(lasting), np.array(lasting) / (motion + 1e-3)


def _contrast(thumbnail: Floats) -> float:
    return float(np.abs(thumbnail - thumbnail.mean(axis=1, keepdims=True)).mean())


def _thumbnails(container: InputContainer, video: VideoStream) -> Iterator[tuple[float, Floats]]:
    """Yield each frame's time and its (Y, U, V; cells). Frames that cannot be decoded are left out."""
    video.codec_context.thread_type, scaler, time = "AUTO", VideoReformatter(), 0.0
    video.codec_context.options = {"skip_loop_filter": "all"}  # a thumbnail does not show what it smooths
    for frame in decoded_frames(container, video):
        small = scaler.reformat(
            frame, COLUMNS * POOLED, ROWS * POOLED, "yuv444p", interpolation="POINT", threads=1
        )
        bands = small.to_ndarray().reshape(3 * ROWS, POOLED, -1).sum(axis=1, dtype=np.float32)
        cells = bands.reshape(3, -1, POOLED) @ np.full(POOLED, POOLED**-2, np.float32)
        # A damaged or old file may have frames without a time.
        time = time + 1 / float(video.guessed_rate or 25) if frame.time is None else frame.time
        yield time, cells
