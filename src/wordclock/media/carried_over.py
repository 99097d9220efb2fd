"""What a cut recording keeps besides picture and sound: tags, chapters, cover art and subtitle tracks."""

from collections.abc import Iterator
from fractions import Fraction

from av import Packet
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Disposition, Stream

from wordclock.media.edit_list import EditList
from wordclock.media.packets import demuxed
from wordclock.media.recording import Recording
from wordclock.terminal import log

# These describe the old file's encoding or length. Matroska adds a language to some, as in BPS-eng.
STALE_TAGS = (
    *("encoder", "major_brand", "minor_version", "compatible_brands", "itunsmpb", "tlen"),
    *("duration", "bps", "number_of_", "_statistics_"),
)
TEXT_SUBTITLES = ("mov_text", "subrip", "srt", "ass", "ssa", "webvtt")
MILLISECOND = Fraction(1, 1000)


def fresh_tags(tags: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in tags.items() if not name.lower().startswith(STALE_TAGS)}


def label_like(stream: Stream, source: Stream) -> None:
    stream.metadata.update(fresh_tags(source.metadata))
    stream.disposition = source.disposition


def move_chapters(source: InputContainer, output: OutputContainer, edits: EditList, origin: float) -> None:
    chapters, origin = [], origin * source.format.name.startswith("matroska")  # the others count from 0
    for chapter in source.chapters():
        tick = chapter["time_base"] or MILLISECOND
        times = (float(ticks * tick) - origin for ticks in (chapter["start"], chapter["end"]))
        start, end = (round(1000 * edits.moved(time)) for time in times)
        if end > start:
            chapters.append(chapter | {"start": start, "end": end, "time_base": MILLISECOND})
    output.set_chapters(chapters)


def copy_streams(recording: Recording, source: InputContainer, output: OutputContainer) -> dict[int, Stream]:
    """Add cover art, text subtitles and their fonts to the output. Return them by their old index."""
    copies = {}
    for stream in *source.streams.video, *source.streams.subtitles, *source.streams.attachments:
        if stream.type == "video" and Disposition.attached_pic not in stream.disposition:
            continue
        if stream.type == "video" and output.format.name == "matroska":
            _attach(recording, stream, output)
        elif copy := _copy(stream, output):
            label_like(copy, stream)
            copies[stream.index] = copy
        else:
            kind = "cover art" if stream.type == "video" else stream.type
            log.warning("%s: its %s (stream %d) cannot be carried over", recording.name, kind, stream.index)
    return copies


def _attach(recording: Recording, cover: Stream, output: OutputContainer) -> None:
    """Add cover art as an attached file, which is how Matroska holds it."""
    with recording.container() as container:
        image = bytes(next(demuxed(container, container.streams[cover.index])))
    tags = cover.metadata
    output.add_attachment(tags.get("filename", "cover.jpg"), tags.get("mimetype", "image/jpeg"), image)


def _copy(stream: Stream, output: OutputContainer) -> Stream | None:
    codec = stream.codec_context
    if stream.type == "subtitle" and not (codec and codec.name in TEXT_SUBTITLES):
        return None
    try:
        return output.add_stream_from_template(stream, opaque=True)
    except ValueError:  # the container does not take it
        return None


def copied_packets(
    source: InputContainer, copies: dict[int, Stream], edits: EditList, origin: float
) -> Iterator[tuple[float, Packet]]:
    """Yield the packets of those streams, each with its new time. A cue that was wholly cut is left out."""
    wanted = [source.streams[index] for index, copy in copies.items() if copy.type != "attachment"]
    for stream in source.streams:
        stream.discard = Discard.default if stream in wanted else Discard.all
    for packet in demuxed(source, *wanted) if wanted else ():
        if not packet.size:
            continue
        copy, start = copies[packet.stream_index], 0.0
        packet.stream = copy
        if copy.type == "subtitle":
            tick, first = float(packet.time_base or 0), packet.pts or 0
            start, end = (edits.moved(at * tick - origin) for at in (first, first + (packet.duration or 0)))
            packet.pts = packet.dts = round(start / tick)
            if (length := round(end / tick) - packet.pts) <= 0:
                continue
            packet.duration = length
        yield start, packet
