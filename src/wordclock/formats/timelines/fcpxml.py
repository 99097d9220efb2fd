"""FCPXML 1.8, for Final Cut Pro and DaVinci Resolve."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wordclock.formats.timelines.timeline import Timeline

BLANK_SIZE = 1920, 1080  # a project has a picture even if its clips have none


def render(timeline: Timeline) -> str:
    def time(frames: int) -> str:
        return f"{frames * timeline.rate.denominator}/{timeline.rate.numerator}s" if frames else "0s"

    root = Element("fcpxml", version="1.8")
    resources, (width, height) = SubElement(root, "resources"), map(str, timeline.size or BLANK_SIZE)
    SubElement(resources, "format", id="r1", frameDuration=time(1), width=width, height=height)
    asset = {
        "id": "r2",
        "name": timeline.file_name,
        "src": timeline.url,
        "start": time(timeline.first_frame),
        "duration": time(timeline.length),
        "hasAudio": "1",
        "audioSources": str(len(timeline.channels)),
        "audioChannels": str(sum(timeline.channels)),
        "audioRate": str(timeline.sample_rate),
    }
    SubElement(resources, "asset", asset | ({"hasVideo": "1", "format": "r1"} if timeline.size else {}))
    event = SubElement(SubElement(root, "library"), "event", name=timeline.name)
    counting = {"tcFormat": "DF" if timeline.is_drop_frame else "NDF"}
    project = SubElement(event, "project", name=timeline.name)
    sequence = SubElement(
        project, "sequence", counting, format="r1", duration=time(timeline.duration), tcStart="0s"
    )
    spine = SubElement(sequence, "spine")
    for source, record, length in timeline.events():
        times = {
            "offset": time(record),
            "start": time(timeline.first_frame + source),
            "duration": time(length),
        }
        SubElement(spine, "asset-clip", {"ref": "r2", "name": timeline.file_name} | times | counting)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE fcpxml>\n{tostring(root, "unicode")}\n'
