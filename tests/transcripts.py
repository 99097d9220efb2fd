"""Transcripts for the tests of layout and formats: written by the test, or drawn at random."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from wordclock.formats import render
from wordclock.formats.given import GivenScript
from wordclock.formats.readers.whisper_json import as_transcript
from wordclock.options import Options, WriterOptions
from wordclock.timing.retime.cue_script import CueScript
from wordclock.timing.script.placing import Placement
from wordclock.timing.script.plain_script import PlainScript

seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)

PROSE = (
    "The harbour was quiet when Dr. Lindqvist arrived, and the boats had not yet gone out. She walked to the "
    "end of the pier because the light was better there. Nobody in the village remembered a colder spring, "
    "although the oldest of the fishermen claimed that he did. Yes. It was a long day for all of them, but "
    "the work on the new sea wall was finished before the tide came in."
)
WORDS = PROSE.split()
HOSTILE = r"""
<b>bold</b> < > a<b & &amp; --> -- {\an8} {x} } \N \ " ' "a" =1+1 @x +1 -1 שלום مرحبا </script> <!-- ]]>
<00:01.000> [00:01.00] [ar:x] 00:00:01,000 NOTE WEBVTT 7 a,b ;; 👩‍👩‍👧 é 日本語 %s <v x>
""".split()  # noqa: SIM905


def segment(text, start=0.0, pace=0.32, speaker=None, pauses=()):
    """Words of `pace` seconds each. `pauses` maps a word's place to the silence before it; "|" cuts words."""
    words = []
    texts = text.split("|") if "|" in text else [f" {word}" for word in text.split(" ")]
    for place, word in enumerate(texts):
        start += dict(pauses).get(place, 0)
        words.append({"word": word, "start": start, "end": start + pace, "probability": 0.9})
        start += pace
    made = {"start": words[0]["start"], "end": start, "text": "".join(texts), "words": words}
    return {**made, "speaker": speaker} if speaker else made


def transcript(*segments, language="en", **fields):
    duration = max((each["end"] for each in segments), default=0) + 2
    return as_transcript({"segments": list(segments), "language": language, "duration": duration, **fields})


def written(format, result, **options):
    return render(format, result, WriterOptions(**options))


def words_of(result):
    return [word["word"].strip() for each in result["segments"] for word in each["words"]]


@st.composite
def transcripts(draw, vocabulary=WORDS, speakers=(None,)):
    """Any pace and any pauses. Different speakers overlap."""
    lengths = st.sampled_from([0.02, 0.0204, 0.09, 0.2, 0.3333, 0.45, 0.9])
    pauses = st.sampled_from([0, 0, 0, 0, 0.0004, 0.05, 0.3, 0.55, 0.9, 3.0])
    clocks = dict.fromkeys(speakers, draw(st.sampled_from([0.0, 0.7, 59.9996, 3599.2])))
    segments = []
    for speaker in draw(st.lists(st.sampled_from(speakers), min_size=1, max_size=4)):
        words = []
        for text, pause, length in draw(
            st.lists(st.tuples(st.sampled_from(vocabulary), pauses, lengths), min_size=1, max_size=25)
        ):
            start = clocks[speaker] + pause
            clocks[speaker] = start + length
            words.append({"word": f" {text}", "start": start, "end": start + length, "probability": 0.9})
        text = "".join(word["word"] for word in words)
        segments.append(
            {
                "start": words[0]["start"],
                "end": clocks[speaker],
                "text": text,
                "words": words,
                "speaker": speaker,
            }
        )
    return transcript(*sorted(segments, key=lambda each: each["start"]))


def aligned(given, recognized):
    """The result of aligning a script or subtitles, had the model written this transcript."""
    text = (PlainScript if isinstance(given, GivenScript) else CueScript)(given, Options())
    return text.transcript(Placement(text.script, recognized["segments"]), recognized, lambda text: [])
