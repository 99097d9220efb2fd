"""A jump plays its word, judged by the sound that comes out of the browser, in the page and the editor."""

import os

import numpy as np
import pytest
from editing import save, serving
from loudspeaker import noise
from recordings import ffmpeg
from scipy.signal import correlate
from speech import RATE, write_wav
from transcripts import segment, transcript

from wordclock import load_audio
from wordclock.batch.naming import find_recordings
from wordclock.cli import main
from wordclock.media.browser_support import browser_support
from wordclock.media.full_quality import full_quality_blocks
from wordclock.media.playable_copy import playable_copy
from wordclock.media.recording import open_recording

SECONDS = 90
WORDS = {"early": 11.3, "late": 71.7}
# The picture is red, and green for a second from the start of "late".
PICTURE = f"-f lavfi -i color=red:s=64x48:r=5:d={SECONDS},drawbox=c=lime:t=fill:enable='between(t,71.5,72.5)'"
H264 = "-c:v libx264 -preset ultrafast -pix_fmt yuv420p"
# By file: how it is made, and the track that is transcribed.
RECORDINGS = {
    "variable.mp3": ("-i noise.wav -ar 44100 -ac 2 -q:a 4", None),
    "plain.mp4": (f"-i noise.wav {PICTURE} {H264} -aac_coder fast", None),
    "late-clock.mkv": (f"-i noise.wav {PICTURE} {H264} -c:a ac3 -ar 48000 -output_ts_offset 10", None),
    "two-tracks.mp4": (f"-i other.wav -i noise.wav {PICTURE} -map 0 -map 1 -map 2 {H264} -aac_coder fast", 2),
    "prores.mov": (f"-i noise.wav {PICTURE} -c:v prores -c:a pcm_s16le", None),
}
GREEN = """(() => {
  const pen = document.createElement("canvas").getContext("2d");
  pen.drawImage($("#side video:not([hidden])"), 0, 0);
  return pen.getImageData(9, 9, 1, 1).data[1] > 128;
})()"""


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Each recording, with its transcript and its page."""
    made = tmp_path_factory.mktemp("recordings")
    write_wav(made / "noise.wav", noise(SECONDS))
    write_wav(made / "other.wav", noise(SECONDS, seed=1))
    for name, (arguments, track) in RECORDINGS.items():
        said = transcript(*(segment(*word, pace=0.4) for word in WORDS.items()))
        result = {**said, "duration": SECONDS, "provenance": {"options": {"track": track}}}
        path = save(ffmpeg(made, f"{arguments} {name}").with_suffix(".json"), result)
        assert main(["format", str(path), "-f", "html", "-o", str(made)]) == 0
    return made


def assert_heard(page, loudspeaker, key):
    page.until("player.readyState > 0 && words.length")
    page.click(page.word("late"))
    page.until("!player.seeking")
    heard = loudspeaker.first_heard(lambda: page.press(key), noise(SECONDS))
    print(f"heard {1000 * (heard - WORDS['late']):+.0f} ms from the word")
    assert heard == pytest.approx(WORDS["late"], abs=0.05)
    page.until("player.paused")


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_saved_page_plays_the_word(page, loudspeaker, folder, name):
    page.open((folder / name).with_suffix(".html").as_uri())
    assert_heard(page, loudspeaker, "Enter")
    assert page("chooser.hidden")
    if name == "prores.mov":
        page.until("/PRORES.*The sound plays/.test($('#notices').textContent)")


@pytest.mark.parametrize("name", [name for name in RECORDINGS if name != "prores.mov"])
def test_the_editor_plays_and_shows_the_word(page, loudspeaker, folder, name):
    with serving((folder / name).with_suffix(".json"), folder / name) as address:
        page.open(address)
        assert_heard(page, loudspeaker, "Shift+Tab")
        for word in WORDS if name != "variable.mp3" else ():
            page.click(page.word(word))
            page.until(f"$('#side video:not([hidden])') && {GREEN} === {str(word == 'late').lower()}")
        assert not page.texts("#notices *")


def test_a_copy_is_made_only_where_needed_and_only_once(folder, tmp_path):
    copies = {path.name.replace(".playable", "") for path in folder.glob("*.playable.*")}
    assert copies == {"variable.webm", "late-clock.webm", "two-tracks.m4a", "prores.webm"}
    assert not any("playable" in path.name for path in find_recordings([folder])[0])
    (tmp_path / "variable.playable.webm").write_text("mine")
    command, times = ["format", str(folder / "variable.json"), "-f", "html", "-o", str(tmp_path)], set()
    for _ in range(2):
        assert main(command) == 0
        times.add(os.stat(tmp_path / "variable.new.playable.webm").st_mtime_ns)
    assert len(times) == 1 and (tmp_path / "variable.playable.webm").read_text() == "mine"
    assert 'src="variable.new.playable.webm"' in (tmp_path / "variable.html").read_text()


@pytest.mark.parametrize(
    "arguments, ending",
    [
        ("-c:a aac -output_ts_offset 10 a.mkv", "m4a"),
        ("-c:a aac a.ts", "m4a"),
        ("-c:a aac -af asetpts='PTS+gt(T,9)/TB' a.mkv", "webm"),  # a gap
        (f"{PICTURE} {H264} -af asetpts=PTS+1/TB -t 33 -c:a aac a.mkv", "webm"),  # a late start
        ("a.mp3", "webm"),
    ],
)
def test_a_copy_has_the_same_sound_at_the_same_times_throughout(tmp_path, arguments, ending):
    write_wav(tmp_path / "noise.wav", noise(32))
    sound = load_audio(path := ffmpeg(tmp_path, f"-i noise.wav {arguments}"))
    copy = playable_copy(path, transcript(duration=len(sound) / RATE), tmp_path / "page")
    copied = load_audio(copy)
    assert copy.name == f"page.playable.{ending}" and len(copied) == pytest.approx(len(sound), abs=RATE / 10)
    for seconds in 2, 15, 30:  # Opus is encoded in pieces that meet at the last two
        wanted, near = (
            each[seconds * RATE - reach : seconds * RATE + reach]
            for each, reach in ((sound, 320), (copied, 352))
        )
        assert correlate(near, wanted, "valid").max() > 0.9 * wanted @ wanted


def test_a_stereo_copy_keeps_its_sides_apart_and_spends_less_where_they_are_alike(tmp_path):
    write_wav(tmp_path / "noise.wav", noise(60))
    pan = "aeval=val(0)|val(0)*if(between(t\\,20\\,25)\\,0\\,1):c=stereo"  # the right side is silent for 5 s
    path = ffmpeg(tmp_path, f"-i noise.wav -af {pan} -ar 48000 a.flac")
    copy = playable_copy(path, transcript(duration=60), tmp_path / "page")
    sound, copied = (np.hstack(list(full_quality_blocks(open_recording(each)))) for each in (path, copy))
    for seconds in 2, 15, 22, 30, 50:  # it goes over to stereo and back at two of these
        wanted, found = (each[:, seconds * 48_000 - 960 :][:, :1920] for each in (sound, copied))
        assert np.linalg.norm(found - wanted) < 0.4 * np.linalg.norm(wanted)
    assert copy.stat().st_size < 0.8 * 60 * 96_000 / 8


def test_a_printed_page_names_its_copy_after_the_recording(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ffmpeg(tmp_path, f"-i {folder}/noise.wav -t 1 talk.mp3")
    assert main(["talk.mp3", "--model", "tiny", "-f", "html", "-o", "-"]) == 0
    assert 'src="talk.playable.webm"' in capsys.readouterr().out


def test_a_wav_whose_header_falls_short_is_not_played_as_it_is(tmp_path):
    path, said = write_wav(tmp_path / "talk.wav", noise(10)), transcript(duration=10)
    assert browser_support(path, said).is_exact
    content = path.read_bytes()
    path.write_bytes(content[:40] + (4 * RATE).to_bytes(4, "little") + content[44:])
    assert not browser_support(path, said).is_exact
