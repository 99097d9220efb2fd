"""Dynamic time warping: the cheapest path through a matrix of tokens by frames."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wordclock.backends.base import Array, Floats, Ints
from wordclock.backends.numba_internals import cached

# How the path came into a cell.
DIAGONAL, DOWN, RIGHT = 0, 1, 2


def dtw(x: ArrayLike) -> Ints:
    """The path from the first cell to the last, as (2, steps): its rows, then its columns."""
    costs = np.asarray(x)
    return _walk_back(_moves(np.ascontiguousarray(costs, np.result_type(costs, np.float32))))


def backtrace(trace: ArrayLike) -> Ints:
    """The path through (rows + 1, columns + 1) moves, whose first row and column are only a border."""
    return _walk_back(np.ascontiguousarray(trace, np.int8))


def dtw_batch(costs: Array, rows: Ints, frames: Ints) -> Array:
    """The frame at which the path enters each row: (windows, rows, frames) -> (windows, rows).

    Window i is `costs[i, :rows[i], :frames[i]]`. Its later rows get 0.
    """
    entries = np.zeros(costs.shape[:2], np.int64)
    for window, (height, width) in enumerate(zip(rows, frames, strict=True)):
        path_rows, path_frames = dtw(costs[window, :height, :width])
        entries[window, :height] = path_frames[np.searchsorted(path_rows, np.arange(height))]
    return entries


@cached
def _moves(costs: Floats) -> NDArray[np.int8]:
    rows, frames = costs.shape
    moves = np.empty((rows + 1, frames + 1), np.int8)
    totals = np.full(frames + 1, np.inf, np.float32)  # of the row above, overwritten from the left
    for row in range(rows):
        diagonal = np.float32(0.0 if row == 0 else np.inf)
        left = np.float32(np.inf)
        for frame in range(frames):
            above = totals[frame + 1]
            # Right takes every tie, even one between the other two, as it does in openai-whisper.
            if diagonal < above and diagonal < left:
                best, move = diagonal, DIAGONAL
            elif above < diagonal and above < left:
                best, move = above, DOWN
            else:
                best, move = left, RIGHT
            left = totals[frame + 1] = np.float32(best + costs[row, frame])
            moves[row + 1, frame + 1] = move
            diagonal = above
    return moves


@cached
def _walk_back(moves: NDArray[np.int8]) -> Ints:
    row, frame = moves.shape[0] - 1, moves.shape[1] - 1
    step = row + frame
    path = np.empty((2, step), np.int64)
    while row > 0 or frame > 0:
        step -= 1
        path[0, step], path[1, step] = row - 1, frame - 1
        move = DOWN if frame == 0 else RIGHT if row == 0 else moves[row, frame]
        if not DIAGONAL <= move <= RIGHT:
            raise ValueError("a move must be 0, 1 or 2")
        row -= move != RIGHT
        frame -= move != DOWN
    return path[:, step:]
