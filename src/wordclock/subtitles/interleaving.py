"""Several speakers' pieces as the one sequence that a viewer reads."""

from collections import deque

from wordclock.subtitles.pieces import PATIENCE, Piece, delayed

PHRASE_PAUSE = 250  # ms


def _yields_floor(last: Piece, following: Piece, waiting: Piece) -> bool:
    if waiting.start >= following.start:
        return False
    # Timed segments are cut wherever another speaker comes between, so their edges say nothing of phrases.
    segment_ends = following.place == 0 and following.probability is None
    phrase_ends = segment_ends or not last.text[-1].isalnum() or following.start - last.end > PHRASE_PAUSE
    return phrase_ends or following.start - waiting.start > PATIENCE


def in_turns(speakers: list[list[Piece]]) -> list[Piece]:
    """Merge the speakers' pieces without overlaps. Those who talk at once take turns, a phrase at a time."""
    if len(speakers) == 1:
        return speakers[0]
    queues = [deque(pieces) for pieces in speakers]
    merged: list[Piece] = []
    while queues := sorted(filter(None, queues), key=lambda queue: queue[0].start):
        current, waiting = queues[0], queues[1][0] if len(queues) > 1 else None
        while True:
            piece = current.popleft()
            merged.append(delayed(piece, merged[-1].end if merged else 0))
            if not current or (waiting and _yields_floor(piece, current[0], waiting)):
                break
    return merged
