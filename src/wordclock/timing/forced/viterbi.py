"""The best path through a window's sounds and pauses, by Viterbi's method."""

import numpy as np

from wordclock.backends.base import Array, Floats, Ints
from wordclock.backends.numba_internals import cached

# What `states` says of each state.
STAY, ENTER, MAP, JUMP = range(4)


def best_paths(table: Array, maps: Array, states: Array, counts: Array, frames: Array) -> Array:
    """The frame at which each state is entered: (windows, states). Past a window's count it is 0.

    `table` is (windows, frames, columns), `maps` is (windows, frames / 2, rows) and `states` is
    (windows, 4, states). Window w has `counts[w]` states and `frames[w]` frames. A frame t in state s scores
    `table[t, states[STAY, s]] + maps[t // 2, states[MAP, s]]`, and entering it adds
    `table[t, states[ENTER, s]]`. The path goes from s - 1 to s, and where `states[JUMP, s]` is 1 also from s
    - 2 or s - 3; a state that is jumped over gets the frame of the next. It stands in state 0 before the
    first frame, and ends in one of the last three. Ties go to staying, to the shorter step and to the earlier
    end.
    """
    entries = np.zeros((len(states), states.shape[2]), np.int64)
    for window, (count, length) in enumerate(zip(counts, frames, strict=True)):
        maps_of_window = np.ascontiguousarray(maps[window])
        columns = states[window, :, :count].astype(np.uint32)  # unsigned, so no check for negative indices
        barred = np.where(columns[JUMP] == 1, np.float32(0), np.float32(-np.inf))
        entries[window, :count] = _best_path(table[window, :length], maps_of_window, columns, barred)
    return entries


@cached
def _best_path(table: Floats, maps: Floats, states: Ints, barred: Floats) -> Ints:
    frames, count = len(table), states.shape[1]
    stay, enter, rows = states[STAY], states[ENTER], states[MAP]
    steps = np.empty((frames, count), np.int8)
    before = np.full(count + 3, -np.inf, np.float32)  # state s is at s + 3
    before[3] = 0
    after = before.copy()
    gains, bonuses = np.empty(count, np.float32), np.empty(count, np.float32)
    for frame in range(frames):
        scores, attention, taken = table[frame], maps[frame // 2], steps[frame]
        for s in range(count):  # apart from the loop below, so that that one is vectorised
            gains[s], bonuses[s] = scores[stay[s]] + attention[rows[s]], scores[enter[s]]
        for s in range(count):
            stayed, one, two, three = before[s + 3], before[s + 2], before[s + 1], before[s]
            jumped = max(two, three) + barred[s]
            moved = max(one, jumped) + bonuses[s]
            taken[s] = (moved > stayed) * (1 + (jumped > one) * (1 + (three > two)))
            after[s + 3] = max(stayed, moved) + gains[s]
        before, after = after, before
    entries = np.full(count, frames, np.int64)
    state = count - 3
    for end in count - 2, count - 1:
        state = end if before[end + 3] > before[state + 3] else state
    for frame in range(frames - 1, -1, -1):
        for _ in range(steps[frame, state]):
            entries[state] = frame
            state -= 1
    entries[0] = 0
    return entries
