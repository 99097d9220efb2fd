"""OpenTimelineIO, which Resolve and Premiere Pro import and its adapters turn into other formats."""

from opentimelineio import core, schema
from opentimelineio.opentime import RationalTime, TimeRange

from wordclock.formats.timelines.timeline import Timeline


def render(timeline: Timeline) -> str:
    rate = float(timeline.rate)

    def span(first: int, length: int) -> TimeRange:
        return TimeRange(RationalTime(timeline.first_frame + first, rate), RationalTime(length, rate))

    result = schema.Timeline(timeline.name, global_start_time=RationalTime(0, rate))
    kinds = [schema.TrackKind.Video] * bool(timeline.size) + [schema.TrackKind.Audio]
    for kind in kinds:
        result.tracks.append(track := schema.Track(kind, kind=kind))
        for source, _, length in timeline.events():
            media = schema.ExternalReference(timeline.url, span(0, timeline.length))
            track.append(schema.Clip(timeline.file_name, media, span(source, length)))
    return core.serialize_json_to_string(result) + "\n"
