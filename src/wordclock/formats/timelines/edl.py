"""A CMX 3600 edit decision list, which nearly every editing program reads."""

from wordclock.formats.timelines.timeline import Timeline


def render(timeline: Timeline) -> str:
    is_stereo = sum(timeline.channels) > 1
    tracks = ("AA/V" if is_stereo else "B") if timeline.size else ("AA" if is_stereo else "A")
    lines = [f"TITLE: {timeline.name}", f"FCM: {'' if timeline.is_drop_frame else 'NON-'}DROP FRAME"]
    for number, (source, record, length) in enumerate(timeline.events(), 1):
        source += timeline.first_frame
        edges = source, source + length, record, record + length
        times = " ".join(str(timeline.timecode(frame)) for frame in edges)
        lines += "", f"{number:03}  AX       {tracks:5} C        {times}"
        lines.append(f"* FROM CLIP NAME: {timeline.file_name}")
    return "\n".join(lines) + "\n"
