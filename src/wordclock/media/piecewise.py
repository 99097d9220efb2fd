"""Encoding one sound on several threads, in pieces whose packets are then joined."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import av
import numpy as np
from av.audio.stream import AudioStream

from wordclock.backends.base import Floats

OVERLAP = 6  # packets, after which a new encoder has the state of the one before; Opus asks for 80 ms
Encode = Callable[[Floats], list[av.Packet]]  # all packets of a sound, by an encoder of its own


class _Piece(NamedTuple):
    samples: Floats  # with some of its neighbours'
    start: int  # in the whole sound
    packets: slice  # which are its own


def encoded_in_pieces(
    blocks: Iterable[Floats], stream: AudioStream, encode: Encode, packets: int, threads: int
) -> Generator[list[av.Packet], None, None]:
    """Yield an open stream's packets, so many at a time. None of them may need another's bytes."""

    def own_packets(piece: _Piece) -> list[av.Packet]:
        own = encode(piece.samples)[piece.packets]
        for packet in own:
            packet.stream = stream
            packet.pts = packet.dts = (packet.pts or 0) + piece.start
        return own

    pool, pieces = ThreadPoolExecutor(threads), _pieces(blocks, stream.codec_context.frame_size, packets)
    started = (pool.submit(own_packets, piece) for piece in pieces)
    try:
        coming = deque(islice(started, threads))
        while coming:
            coming.extend(islice(started, 1))
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _pieces(blocks: Iterable[Floats], size: int, packets: int) -> Iterator[_Piece]:
    """`size` is a packet's, in samples."""
    held, start, lead = list[Floats](), 0, 0
    for block in blocks:
        held.append(block)
        while sum(each.shape[1] for each in held) > (length := (lead + packets + OVERLAP) * size):
            samples, step = np.hstack(held), length - 2 * OVERLAP * size
            yield _Piece(samples[:, :length], start, slice(lead, lead + packets))
            held, start, lead = [samples[:, step:]], start + step, OVERLAP
    if held:
        yield _Piece(np.hstack(held), start, slice(lead, None))
