"""TTML in the IMSC 1.1 text profile."""

from fractions import Fraction
from html import escape

from wordclock.formats.render_input import RenderInput
from wordclock.formats.timestamps import clock_stamp
from wordclock.smpte import Timecode
from wordclock.subtitles.cue import Cue
from wordclock.text.spacing import one_line
from wordclock.text.unicode_scripts import RIGHT_TO_LEFT, is_mostly

DOCUMENT = """\
<?xml version="1.0" encoding="UTF-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:ttp="http://www.w3.org/ns/ttml#parameter"
    xmlns:tts="http://www.w3.org/ns/ttml#styling" xmlns:ttm="http://www.w3.org/ns/ttml#metadata"
    ttp:contentProfiles="http://www.w3.org/ns/ttml/profile/imsc1.1/text" ttp:timeBase="media"{rate}
    xml:lang="{language}">
  <head>
    <metadata>{agents}</metadata>
    <styling>
      <style xml:id="cue" tts:fontFamily="proportionalSansSerif" tts:fontSize="80%" tts:textAlign="center"
             tts:color="white" tts:textOutline="black 5%"/>
    </styling>
    <layout>
      <region xml:id="bottom" tts:origin="5% 5%" tts:extent="90% 88%" tts:displayAlign="after"/>
    </layout>
  </head>
  <body region="bottom" style="cue">
    <div>
{paragraphs}    </div>
  </body>
</tt>
"""
AGENT = '<ttm:agent xml:id="{}" type="person"><ttm:name type="full">{}</ttm:name></ttm:agent>'


def _rate_attributes(rate: Fraction) -> str:
    above, below = (rate / round(rate)).as_integer_ratio()
    return f'\n    ttp:frameRate="{round(rate)}" ttp:frameRateMultiplier="{above} {below}"'


def _time(ms: int, rate: Fraction | None) -> str:
    """Write frames if there is a rate: a player shows a cue a frame late if its ms were rounded up."""
    if not rate:
        return clock_stamp(ms)
    frame = round(ms * rate / 1000)
    # TTML's seconds are the clock's, so only at a whole rate are they a timecode's.
    return str(Timecode.of_frame(frame, rate)) if rate.denominator == 1 else f"{frame}f"


def _paragraph(cue: Cue, language: str, agents: dict[str, str], rate: Fraction | None) -> str:
    attributes = f'begin="{_time(cue.start, rate)}" end="{_time(cue.end, rate)}"'
    if (own := cue.lines[0][0].language) != language:
        attributes += f' xml:lang="{escape(one_line(own))}"'
    if speakers := dict.fromkeys(agents[line[0].speaker] for line in cue.lines if line[0].speaker):
        attributes += f' ttm:agent="{" ".join(speakers)}"'
    if is_mostly(RIGHT_TO_LEFT, " ".join(cue.texts)):
        attributes += ' tts:direction="rtl" tts:unicodeBidi="embed"'
    return f"      <p {attributes}>{'<br/>'.join(escape(text, quote=False) for text in cue.texts)}</p>\n"


def render(request: RenderInput) -> str:
    cues, rate = request.cues(), request.options.frame_rate
    language = cues[0].lines[0][0].language if cues else request.transcript["language"]
    names = dict.fromkeys(line[0].speaker for cue in cues for line in cue.lines if line[0].speaker)
    agents = {name: f"speaker{number}" for number, name in enumerate(names, 1)}
    return DOCUMENT.format(
        language=escape(one_line(language)),
        rate=_rate_attributes(rate) if rate else "",
        agents="".join(AGENT.format(id, escape(one_line(name))) for name, id in agents.items()),
        paragraphs="".join(_paragraph(cue, language, agents, rate) for cue in cues),
    )
