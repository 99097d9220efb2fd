"""TTML in the IMSC 1.1 text profile."""

from html import escape

from wordclock.formats.render_input import RenderInput
from wordclock.formats.stamps import clock_stamp
from wordclock.subtitles.cue import Cue
from wordclock.subtitles.text import is_mostly, one_line
from wordclock.text.unicode_scripts import RIGHT_TO_LEFT

DOCUMENT = """\
<?xml version="1.0" encoding="UTF-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:ttp="http://www.w3.org/ns/ttml#parameter"
    xmlns:tts="http://www.w3.org/ns/ttml#styling" xmlns:ttm="http://www.w3.org/ns/ttml#metadata"
    ttp:contentProfiles="http://www.w3.org/ns/ttml/profile/imsc1.1/text" ttp:timeBase="media"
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


def _paragraph(cue: Cue, language: str, agents: dict[str, str]) -> str:
    attributes = f'begin="{clock_stamp(cue.start)}" end="{clock_stamp(cue.end)}"'
    if (own := cue.lines[0][0].language) != language:
        attributes += f' xml:lang="{escape(one_line(own))}"'
    if speakers := dict.fromkeys(agents[line[0].speaker] for line in cue.lines if line[0].speaker):
        attributes += f' ttm:agent="{" ".join(speakers)}"'
    if is_mostly(RIGHT_TO_LEFT, " ".join(cue.texts)):
        attributes += ' tts:direction="rtl" tts:unicodeBidi="embed"'
    return f"      <p {attributes}>{'<br/>'.join(escape(text, quote=False) for text in cue.texts)}</p>\n"


def render(request: RenderInput) -> str:
    cues = request.cues()
    language = cues[0].lines[0][0].language if cues else request.transcript["language"]
    names = dict.fromkeys(line[0].speaker for cue in cues for line in cue.lines if line[0].speaker)
    agents = {name: f"speaker{number}" for number, name in enumerate(names, 1)}
    return DOCUMENT.format(
        language=escape(one_line(language)),
        agents="".join(AGENT.format(id, escape(one_line(name))) for name, id in agents.items()),
        paragraphs="".join(_paragraph(cue, language, agents) for cue in cues),
    )
