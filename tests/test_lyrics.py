"""A song is aligned as a whole, which finds the lines that the recogniser missed or misplaced."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from speech import RATE, say, silence

from wordclock import load_model
from wordclock.asr.base import Recognition
from wordclock.pipeline import align_job, lyrics_pass
from wordclock.timing.song.doubts import torn_echoes, unheard_notes
from wordclock.timing.song.priors import RATE as STEP_RATE
from wordclock.timing.song.signs import SongSigns, is_sung, may_be_lyrics

CHORUS = "carry me over the water tonight"
LINES = ["morning is breaking above the old town", CHORUS, "nobody follows the road to the sea", CHORUS]
UNSUNG = "seventeen horses were sold at the market"


@cache
def song(music=1.2):
    return over_band([say(line, speed=110) for line in LINES], music)


def over_band(lines, music=1.2, pause=2.5):
    """Return the voices over chords and drums, and where each starts."""
    parts = [part for line in lines for part in (silence(pause), line)]
    voice, random = np.concatenate([*parts, silence(2)]), np.random.default_rng(0)
    seconds = np.arange(len(voice)) / RATE
    roots = 110 * 2 ** (random.integers(12, size=60) / 12)[seconds.astype(int)]
    band = sum(
        np.sin(2 * np.pi * roots * k * seconds * third) / k for k in range(1, 9) for third in (1, 1.26)
    )
    band += 3 * random.normal(size=len(voice)) * np.exp(-(seconds % 0.25) * 20)
    mix = voice + band * music * voice.std() / band.std()
    return (mix * 0.5).astype(np.float32), np.cumsum(list(map(len, parts)))[::2] / RATE


def aligned(samples, lines, **options):
    result = load_model("tiny").align(samples, "\n".join(lines), language="en", **options)
    return [word for segment in result["segments"] for word in segment["words"]]


@pytest.fixture
def verdicts(monkeypatch):
    """Send every recording through the third pass, and note whether each was taken for a song."""
    found = []
    monkeypatch.setattr(SongSigns, "may_be_song", True)
    monkeypatch.setattr(lyrics_pass, "is_sung", lambda *given: found.append(is_sung(*given)) or found[-1])
    return found


def line_starts(monkeypatch, samples, lines, lost, crammed=()):
    """Align the lines as if the recogniser had found none of `lost`, and put `crammed` into a moment."""
    firsts = np.cumsum([0, *(len(line.split()) for line in lines)])

    def forgetting(placement, seconds):
        for place in (place for line in lost for place in range(firsts[line], firsts[line + 1])):
            placement.found.pop(place, None)
        for line in crammed:
            for index, place in enumerate(range(firsts[line], firsts[line + 1])):
                start = placement.found[firsts[line] - 1]["end"] + index / 20
                placement.found[place] = {**placement.found[0], "start": start, "end": start + 0.05}
        return may_be_lyrics(placement, seconds)

    monkeypatch.setattr(align_job, "may_be_lyrics", forgetting)
    words = aligned(samples, lines)
    return [None if "spoken" in words[first] else words[first]["start"] for first in firsts[:-1]]


@pytest.mark.parametrize("lost", [[1], [2, 3]])
def test_lost_lines_are_found_in_their_places(monkeypatch, lost):
    samples, starts = song()
    assert line_starts(monkeypatch, samples, LINES, lost) == pytest.approx(starts.tolist(), abs=0.3)


def test_a_song_of_which_nothing_was_found_is_timed_if_the_lyrics_are_its_own(monkeypatch):
    samples, starts = song()
    assert line_starts(monkeypatch, samples, LINES, range(4)) == pytest.approx(starts.tolist(), abs=0.3)
    others = [UNSUNG, "bring us a candle and sit by the fire"] * 2
    monkeypatch.setattr(SongSigns, "may_be_song", True)
    assert line_starts(monkeypatch, samples, others, range(4)) == [None] * 4


def test_a_song_is_timed_though_the_recogniser_writes_nothing(monkeypatch):
    def mute(batch, requests):
        return [Recognition([], "en", -0.2, 1.0) for _ in requests]

    (samples, starts), model = song(), load_model("tiny")
    monkeypatch.setattr(model.recognizer, "transcribe", mute)
    result = model.align(samples, "\n".join(LINES), language="en", keep_lines=True)
    assert [line["start"] for line in result["segments"]] == pytest.approx(starts.tolist(), abs=0.3)


def test_a_crammed_line_is_moved_to_its_place(monkeypatch):
    samples, starts = song()
    assert line_starts(monkeypatch, samples, LINES, [], [1]) == pytest.approx(starts.tolist(), abs=0.3)


def test_a_line_that_nobody_sings_stays_without_times(monkeypatch):
    samples, starts = song()
    found = line_starts(monkeypatch, samples, [LINES[0], UNSUNG, *LINES[1:]], [1, 3])
    assert found.pop(1) is None
    assert found == pytest.approx(starts.tolist(), abs=0.3)


@pytest.mark.parametrize(("third", "is_timed"), [(LINES[2], True), (UNSUNG, False)])
def test_a_lost_line_needs_a_good_fit_score_unless_the_path_gains_by_it(monkeypatch, third, is_timed):
    monkeypatch.setattr(lyrics_pass, "LEAST_SCORE", 1.1)
    found = line_starts(monkeypatch, song()[0], [*LINES[:2], third, LINES[3]], [2])
    assert [start is not None for start in found] == [True, True, is_timed, True]


def test_speech_without_music_is_left_to_the_recogniser(monkeypatch):
    assert line_starts(monkeypatch, song(music=0)[0], LINES, [2])[2] is None


@pytest.mark.parametrize(
    ("text", "pace", "clarity", "music", "is_song"),
    [
        (LINES[:3], 0.07, 0.4, -5, True),
        (LINES[:3], 0.07, 0.4, -15, False),
        (LINES[:3], 0.12, 0.4, -15, True),
        ([CHORUS] * 3, 0.07, 0.4, -15, True),
        ([CHORUS] * 3, 0.12, 0.7, -15, True),
        ([CHORUS] * 3, 0.07, 0.7, -5, False),
        ([CHORUS] * 3, 0.12, 0.4, -30, False),
    ],
)
def test_soft_music_needs_two_signs_of_a_song(text, pace, clarity, music, is_song):
    signs = SongSigns(SimpleNamespace(words=" ".join(text).split()))
    levels = np.where(np.arange(300) < 100, 0, music)[None]
    clip = SimpleNamespace(start=0.0, loudness=SimpleNamespace(levels=levels, frames=300))
    signs.add(clip, [{"word": " water", "start": 0.0, "end": 5 * pace}], [], clarity)
    assert signs.may_be_song == is_song


def test_a_last_word_does_not_stray_onto_later_talk(verdicts):
    voices = [say(line, speed=110) for line in (CHORUS, LINES[0], CHORUS, CHORUS)]
    samples, starts = over_band([*voices, silence(5), say("and that was all for tonight")])
    words = aligned(samples, [" ".join([CHORUS, LINES[0], CHORUS, CHORUS])])
    assert verdicts == [True]
    assert starts[3] < words[-1]["start"] < words[-1]["end"] < starts[4]


def test_a_wordless_line_gets_its_notes(verdicts):
    chorus, note = say(CHORUS, speed=110), say("[[A:A:A:A:]]", speed=80)
    samples, starts = over_band([chorus, chorus, note, note, chorus], music=0.6, pause=1.5)
    words = aligned(samples, [CHORUS, CHORUS, "aah aah", CHORUS])
    assert verdicts == [True]
    assert [word["start"] for word in words[12:15]] == pytest.approx(starts[2:].tolist(), abs=0.3)


def test_talk_over_music_leaves_its_fillers_to_no_word(verdicts):
    parts = [say(text) for text in ("we could take the early train", "um", "and walk from the station")]
    samples, [start] = over_band([np.concatenate(parts)], music=0.3)
    words = aligned(samples, ["we could take the early train and walk from the station"])
    middle = start + (len(parts[0]) + len(parts[1]) / 2) / RATE
    assert verdicts == [False]
    assert words[5]["end"] < middle < words[6]["start"]


@pytest.mark.parametrize("options", [{"phones": True}, {"aligner": "classic"}, {"verbatim": True}])
def test_a_song_takes_the_other_options(verdicts, options):
    samples, starts = over_band([say(CHORUS, speed=110)] * 3)
    words = aligned(samples, [CHORUS] * 3, **options)
    assert verdicts == [True]
    assert [word["end"] - 0.4 for word in words[::6]] == pytest.approx(starts.tolist(), abs=0.4)
    assert all(("phones" in word) == ("phones" in options) for word in words)


def test_no_line_is_timed_outside_the_clips(verdicts):
    samples, starts = song()
    words = aligned(samples, LINES, clip_timestamps=(0, starts[3] - 1))
    assert verdicts and ["spoken" in word for word in words] == [False] * 20 + [True] * 6


def test_a_lone_word_gets_through_the_third_pass(verdicts):
    samples = say("hello")
    [word] = aligned(samples, ["hello"])
    assert verdicts
    assert 0 <= word["start"] < word["end"] - 0.2 < len(samples) / RATE


def half_seconds(starts):
    return {place: (STEP_RATE * np.array([at, at + 0.5])).astype(int) for place, at in enumerate(starts)}


@pytest.mark.parametrize(
    ("starts", "breaks", "is_torn"),
    [([0, 1, 2], [], False), ([0, 5, 10], [], False), ([0, 9, 10], [], True), ([0, 9, 10], [1], False)],
)
def test_an_echo_that_loses_its_beat_within_a_line_is_doubted(starts, breaks, is_torn):
    script = SimpleNamespace(breaks=[place in breaks for place in range(4)])
    lyrics = SimpleNamespace(spellings=["away"] * 3, is_wordless=[False] * 3, script=script, found={})
    assert list(torn_echoes(lyrics, half_seconds(starts))) == [0, 1, 2] * is_torn


def test_repeats_that_were_found_in_the_same_places_are_not_doubted():
    starts, script = [0, 9, 10], SimpleNamespace(breaks=[False] * 4)
    found = {place: {"start": start, "end": start + 0.4} for place, start in enumerate(starts)}
    lyrics = SimpleNamespace(spellings=["yes"] * 3, is_wordless=[False] * 3, script=script, found=found)
    assert not list(torn_echoes(lyrics, half_seconds(starts)))


def test_only_the_wordless_phrase_without_a_voice_is_doubted():
    sound = SimpleNamespace(held_voice=np.repeat([0.9, 0.05, 0.05], [25, 25, 200]))
    lyrics = SimpleNamespace(is_wordless=[True] * 4)
    assert list(unheard_notes(lyrics, sound, half_seconds([0, 0.5, 3, 3.5]))) == [2, 3]
