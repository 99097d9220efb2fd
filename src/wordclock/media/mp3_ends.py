"""The first and last packets of an MP3, which say how many of their samples a player is to skip.

FFmpeg 9.1 states too short a delay at rates under 32 kHz. And the LAME of PyAV 19.2 holds back over a second
of packets, more than FFmpeg has room for when it flushes. So the ends are made here, whatever the version.
"""

import struct
from collections.abc import Callable

import av
from av.packet import PacketSideData

SKIPS = struct.Struct("<II2x")  # samples at a packet's start, and at its end


class Mp3Ends:
    def __init__(self) -> None:
        self._skips: PacketSideData | None = None  # the first packet's, since PyAV cannot make a new one

    def marked(self, packets: list[av.Packet]) -> list[av.Packet]:
        """Return an encoder's next packets. The first of all states the whole delay."""
        if packets and self._skips is None:
            self._skips = packets[0].get_sidedata("skip_samples")
            self._mark(packets[0], -_start(packets[0]), 0)
        return packets

    def last(self, encode_silence: Callable[[], list[av.Packet]], end: int) -> list[av.Packet]:
        """Return the packets that are still to come before the sample `end`. Silence pushes them out."""
        packets = encode_silence()
        while not packets or _start(packets[-1]) < end:
            packets += encode_silence()
        kept = [packet for packet in packets if _start(packet) < end]
        self._mark(kept[-1], 0, _start(packets[len(kept)]) - end)
        return kept

    def _mark(self, packet: av.Packet, delay: int, padding: int) -> None:
        assert self._skips
        self._skips.update(SKIPS.pack(delay, padding))
        packet.set_sidedata(self._skips)


def _start(packet: av.Packet) -> int:
    return packet.pts or 0
