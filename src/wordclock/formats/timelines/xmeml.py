"""Final Cut Pro 7's XML, which is the one that Premiere Pro imports."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wordclock.formats.timelines.timeline import Event, Timeline


def _add(parent: Element, tag: str, **fields: Any) -> Element:
    """Add an element with a child for each field. A trailing underscore is not part of a name."""
    element = SubElement(parent, tag)
    for name, value in fields.items():
        SubElement(element, name.rstrip("_")).text = str(value)
    return element


def _add_rate(parent: Element, timeline: Timeline) -> None:
    _add(parent, "rate", timebase=round(timeline.rate), ntsc=str(timeline.rate.denominator == 1001).upper())


def _add_timecode(parent: Element, timeline: Timeline, frame: int) -> None:
    counting = "DF" if timeline.is_drop_frame else "NDF"
    label = timeline.timecode(frame)
    _add_rate(_add(parent, "timecode", string=label, frame=frame, displayformat=counting), timeline)


def _add_picture(parent: Element, timeline: Timeline, size: tuple[int, int]) -> None:
    _add_rate(_add(parent, "samplecharacteristics", width=size[0], height=size[1]), timeline)


def _add_file(clip: Element, timeline: Timeline, is_first: bool) -> None:
    """Describe the file in the first clip, and refer to it in the others."""
    fields = {"name": timeline.file_name, "pathurl": timeline.url, "duration": timeline.length}
    file = _add(clip, "file", **(fields if is_first else {}))
    file.set("id", "file-1")
    if is_first:
        _add_rate(file, timeline)
        _add_timecode(file, timeline, timeline.first_frame)
        media = _add(file, "media")
        if timeline.size:
            _add_picture(_add(media, "video"), timeline, timeline.size)
        for channels in timeline.channels:
            audio = _add(media, "audio", channelcount=channels)
            _add(audio, "samplecharacteristics", depth=16, samplerate=timeline.sample_rate)


def _add_clip(track: Element, timeline: Timeline, event: Event) -> Element:
    source, record, length = event
    times = {"start": record, "end": record + length, "in_": source, "out": source + length}
    clip = _add(track, "clipitem", name=timeline.file_name, duration=timeline.length, **times)
    _add_rate(clip, timeline)
    return clip


def render(timeline: Timeline) -> str:
    root = Element("xmeml", version="4")
    sequence = _add(root, "sequence", name=timeline.name, duration=timeline.duration)
    _add_rate(sequence, timeline)
    _add_timecode(sequence, timeline, 0)
    media = _add(sequence, "media")
    video, audio = _add(media, "video"), _add(media, "audio")
    if timeline.size:
        _add_picture(_add(video, "format"), timeline, timeline.size)
    # Each channel has a track of its own in this format.
    tracks = [(video, 1)] * bool(timeline.size) + [
        (audio, 1 + each) for each in range(sum(timeline.channels))
    ]
    for parent, index in tracks:
        track = _add(parent, "track")
        for number, event in enumerate(timeline.events(), 1):
            clip = _add_clip(track, timeline, event)
            clip.set("id", f"{parent.tag}-{index}-{number}")
            _add_file(clip, timeline, is_first=(parent, index) == tracks[0] and number == 1)
            _add(clip, "sourcetrack", mediatype=parent.tag, trackindex=index)
            for other, place in tracks:
                name = f"{other.tag}-{place}-{number}"
                _add(clip, "link", linkclipref=name, mediatype=other.tag, trackindex=place, clipindex=number)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{tostring(root, "unicode")}\n'
