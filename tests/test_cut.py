"""`cut`: what goes, where the joins fall, and that sound, picture and transcript stay in step."""

import json
import subprocess
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pytest
from footage import errors, frames_of, record, save_transcript, sound_of, words_of
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import ffmpeg, overwrite
from speech import RATE, say, silence, write_wav
from transcripts import segment, transcript

import wordclock
from wordclock.cli import main
from wordclock.text.words import word_key

STRUCK, FILLER = {"struck": True}, {"filler": True}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(words, seconds=10, more=None, **options):
    """A dry run on a transcript of these words."""
    path = write_wav(Path("talk.wav"), silence(0.1))
    save_transcript(path, words, seconds, **more or {})
    return wordclock.cut(path, dry_run=True, **options)


def spaced(text, pause=0.1):
    """Words of 0.3 s, with a longer pause after a full stop or a dash."""
    words, time = [], 0.5
    for word in text.split():
        words.append((word, round(time, 3), round(time + 0.3, 3)))
        time += 0.3 + (0.6 if word[-1] in ".—" else pause)
    return words


def probe(path, entries):
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_entries", entries, f"file:{path}"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_picture_and_sound_are_in_step_after_300_cuts(tmp_path):
    source = record(tmp_path, "talk.mp4", "-ar 44100 -preset ultrafast", seconds=265, rate="30000/1001")
    result = wordclock.cut(source)
    sound, picture = errors(source, result)
    assert len(result.cuts) >= 300 and abs(sound).max() < 0.01 and abs(picture).max() < 0.005
    times, numbers = frames_of(result.media)
    np.testing.assert_allclose(np.diff(times), 1001 / 30000, atol=1e-4)
    assert times[-1] == pytest.approx(result.transcript["duration"], abs=0.07) and all(np.diff(numbers) > 0)


VIDEOS = {
    "late.mkv": ("-c:a flac -output_ts_offset 10", {"rate": "24000/1001"}),
    "surround.ts": ("-c:v libx264 -c:a ac3 -ac 6 -ar 48000", {}),
    "browser.webm": ("-deadline realtime", {}),
    "master.mov": ("-c:v prores -c:a pcm_s24le", {}),
    "variable.mp4": ("-fps_mode vfr", {"rate": "30", "filters": r",select=gt(random(0)\,0.4)"}),
    "slides.mp4": ("-fps_mode vfr", {"rate": "30", "filters": r",select=lt(mod(n\,45)\,3)"}),
    "odd.mp4": ("-vf format=yuv444p,pad=65:33", {}),
    "screen.mov": ("-c:v png", {}),
    "old.avi": ("-c:v libx264 -c:a pcm_s16le", {}),
}


@pytest.mark.parametrize("name", VIDEOS)
def test_videos_of_every_kind_stay_in_step(tmp_path, name):
    source = record(tmp_path, name, VIDEOS[name][0], seconds=5, **VIDEOS[name][1])
    result = wordclock.cut(source)
    sound, picture = errors(source, result)
    assert result.media.name == name.replace(".", ".cut.")
    assert abs(sound).max() < 0.01 and abs(picture).max() < 0.006
    assert frames_of(result.media)[0][-1] == pytest.approx(result.transcript["duration"], abs=0.09)


@pytest.mark.parametrize(
    "name, encoding, codec",
    [
        ("a.wav", "-c:a pcm_s24le -ac 2", "pcm_s24le"),
        ("a.flac", "", "flac"),
        ("a.mp3", "-ar 44100 -ac 2", "mp3"),
        ("a.m4a", "-ac 6", "aac"),
        ("a.opus", "", "opus"),
        ("a.wma", "", "flac"),
    ],
)
def test_sound_keeps_its_kind_and_its_times(tmp_path, name, encoding, codec):
    source = record(tmp_path, name, encoding, seconds=4, rate=None)
    result = wordclock.cut(source)
    assert abs(errors(source, result, has_picture=False)[0]).max() < 0.001
    (old,), (new,) = (probe(path, "stream")["streams"] for path in (source, result.media))
    assert (new["codec_name"], new["channels"]) == (codec, old["channels"])


@pytest.mark.parametrize("rate, channels", [(44_100, 2), (22_050, 1)])
def test_an_mp3_is_whole_where_the_pieces_of_its_encoding_meet(tmp_path, rate, channels):
    noise = np.convolve(np.random.default_rng(0).normal(0, 0.03, 45 * RATE), np.hanning(12), "same")
    write_wav("noise.wav", noise * np.abs(np.sin(np.arange(len(noise)) / 900)) ** 0.5)
    source = ffmpeg(tmp_path, f"-i noise.wav -ar {rate} -ac {channels} a.mp3")
    save_transcript(source, [("a", 0, 44), ("b", 44, 44.5, STRUCK), ("c", 44.5, 45)], 45)
    result = wordclock.cut(source)
    before, after = map(wordclock.load_audio, (source, result.media))
    assert len(after) == len(before) - RATE // 2
    frames = [each[: 43 * RATE].reshape(-1, 400) for each in (before, after - before[: len(after)])]
    sound, error = (np.linalg.norm(each, axis=1) for each in frames)
    assert (error < 0.15 * sound).all()
    with av.open(str(result.media)) as container:
        sizes = [packet.size for packet in container.demux() if packet.size]
    assert np.ptp(sizes) <= 1  # a constant bit rate


def test_a_join_has_no_click_and_the_rest_is_untouched():
    tone = 0.8 * np.sin(2 * np.pi * 100 * np.arange(3 * RATE) / RATE)
    source = write_wav(Path("tone.wav"), tone)
    save_transcript(source, [("a", 0.1, 1.0025), ("b", 1.0025, 1.5075, STRUCK), ("c", 1.5075, 2.9)], 3)
    before, after = sound_of(source), sound_of(wordclock.cut(source).media)
    assert len(after) == len(before) - round(0.505 * RATE)  # half a period, from a crest to a trough
    assert abs(np.diff(after)).max() < 1.5 * abs(np.diff(before)).max()
    assert np.array_equal(after[:15_900], before[:15_900]) and np.array_equal(
        after[-20_000:], before[-20_000:]
    )


def test_a_phone_video_stays_upright_and_hdr(tmp_path):
    hdr = "-c:v libx265 -x265-params log-level=0 -pix_fmt yuv420p10le -color_trc arib-std-b67 -colorspace 9"
    record(tmp_path, "flat.mov", hdr, seconds=2, size="64x64")
    with av.open("flat.mov") as flat, av.open("phone.mov", "w") as phone:
        streams = [phone.add_stream_from_template(stream, opaque=True) for stream in flat.streams]
        streams[0].set_display_rotation(-90)
        for packet in filter(lambda packet: packet.size, flat.demux()):
            packet.stream = streams[packet.stream.index]
            phone.mux(packet)
    result = wordclock.cut("phone.mov", transcript="flat.json")
    video = probe(result.media, "stream:stream_side_data")["streams"][0]
    assert video["side_data_list"][0]["rotation"] == -90 and video["codec_tag_string"] == "hvc1"
    assert (video["pix_fmt"], video["color_transfer"]) == ("yuv420p10le", "arib-std-b67")


@pytest.mark.parametrize("extension", ["mp3", "m4a", "flac", "mka"])
def test_a_podcast_keeps_its_tags_cover_and_chapters(tmp_path, extension):
    write_wav("plain.wav", silence(6))
    ffmpeg(tmp_path, "-f lavfi -i color=red:s=32x32 -frames:v 1 cover.jpg")
    chapter = "[CHAPTER]\nTIMEBASE=1/1\nSTART={}\nEND={}\ntitle={}\n".format
    Path("tags").write_text(
        f";FFMETADATA1\ntitle=Épisode 1\n{chapter(0, 4, 'One')}{chapter(4, 6, 'Two')}", "utf-8"
    )
    cover = "-map 0 -map 2 -c:v copy -disposition:v attached_pic"
    cover = "-attach cover.jpg -metadata:s:t mimetype=image/jpeg -map 0" if extension == "mka" else cover
    source = ffmpeg(tmp_path, f"-i plain.wav -i tags -i cover.jpg -map_metadata 1 {cover} show.{extension}")
    save_transcript(source, [("a", 0.5, 1), ("b", 1, 2, STRUCK), ("c", 2, 5)], 6)
    found = probe(wordclock.cut(source).media, "format:stream:chapter")
    assert {name.lower(): tag for name, tag in found["format"]["tags"].items()}["title"] == "Épisode 1"
    assert sum(stream["disposition"]["attached_pic"] for stream in found["streams"]) == 1
    if extension != "flac":
        assert [float(each["start_time"]) for each in found["chapters"]] == pytest.approx([0, 3], abs=0.03)


@pytest.mark.parametrize("extension, codec", [("mkv", "srt"), ("mp4", "mov_text")])
def test_every_track_is_cut_at_the_same_places(tmp_path, extension, codec):
    Path("own.srt").write_text(
        "1\n00:00:01,200 --> 00:00:01,800\nGone\n\n2\n00:00:03,000 --> 00:00:04,000\nStays\n"
    )
    tracks = f"-i own.srt -map 0 -map 1 -map 1 -map 2 -c:s {codec} -metadata:s:a:1 language=fra"
    words = [("a", 0.5, 1), ("b", 1, 2, STRUCK), ("c", 2, 4.5)]
    media = wordclock.cut(record(tmp_path, f"film.{extension}", tracks, seconds=5, words=words)).media
    assert np.array_equal(sound_of(media, 1), sound_of(media, "fr"))
    cues = ffmpeg(tmp_path, f"-copyts -i {media} back.srt").read_text()
    assert "Gone" not in cues and "00:00:02,0" in cues.partition("Stays")[0]


def test_damage_and_a_new_clock_leave_the_rest_in_step(tmp_path):
    source = record(tmp_path, "air.ts", "-c:v libx264 -g 25 -c:a aac -ar 48000")
    whole = source.read_bytes()
    source.write_bytes(overwrite(source).read_bytes() + whole)
    save_transcript(source, [("a", 0, 1), ("b", 1, 2, STRUCK), ("c", 2, 13), ("d", 13, 14, STRUCK)], 16)
    times, numbers = frames_of(wordclock.cut(source).media)
    shown = [numbers[np.argmin(abs(times - time))] for time in (6, 10, 13)]
    assert shown == pytest.approx([7 * 25, 3 * 25, 7 * 25], abs=1)


def test_an_excerpt_is_found_by_seeking(tmp_path):
    words = [("a", 0.2, 1), ("b", 1, 20, STRUCK), ("c", 20, 21), ("d", 21, 35.3, STRUCK), ("e", 35.3, 36)]
    for name in "talk.mp4", "talk.mkv":
        source = record(tmp_path, name, "-g 50 -c:a flac -strict -2", seconds=37, words=words)
        assert abs(errors(source, wordclock.cut(source))[1]).max() < 0.006


def test_a_filler_takes_one_of_its_pauses_and_hands_on_its_capital_and_full_stop():
    words = [("Um,", 0.5, 0.8, FILLER), ("we", 1, 1.2), ("uh", 1.5, 1.8, FILLER), ("left,", 2.2, 2.5)]
    result = planned([*words, ("um.", 2.5, 2.9, FILLER), ("Yes", 3.2, 3.5)], fillers=True)
    we, left, _ = words_of(result.transcript)
    assert result.transcript["text"] == " We left. Yes" and result.words == {"filler": 3}
    assert left["start"] - we["end"] == pytest.approx(0.4)
    assert result.cuts[1]["start"] < 1.47 and result.cuts[1]["end"] > 1.83


def test_a_title_that_is_cut_hands_on_no_full_stop():
    words = spaced("I saw Dr. Smith.")
    words[2] += (STRUCK,)
    assert planned(words).transcript["text"] == " I saw Smith."


def test_pauses_are_shortened_but_speech_without_words_is_not_one():
    hole = {"kind": "hole", "start": 5.0, "end": 7.0, "message": ""}
    result = planned([("a", 2, 2.5), ("b", 3, 3.5), ("c", 8, 8.5)], more={"warnings": [hole]}, max_pause=0.6)
    assert [word["start"] for word in words_of(result.transcript)] == pytest.approx([0.6, 1.6, 5.3])
    (moved,) = result.transcript["warnings"]
    assert (moved["start"], moved["end"], result.transcript["duration"]) == pytest.approx((2.7, 4.7, 6.4))


def test_what_was_never_transcribed_is_no_pause():
    provenance = {"provenance": {"options": {"clip_timestamps": "0,4"}}}
    result = planned([("a", 0, 1), ("b", 3, 4)], more=provenance, max_pause=1, transcript="talk.json")
    assert result.transcript["duration"] == pytest.approx(9)
    wordclock.get_writer("json", ".")(result.transcript, "again.wav")
    assert len(wordclock.cut("talk.wav", dry_run=True, max_pause=0.9, transcript="again.json").cuts) == 1


def test_music_between_two_fillers_stays():
    result = planned(
        [("a", 0, 1), ("um", 1, 1.3, FILLER), ("uh", 8, 8.3, FILLER), ("b", 8.3, 9)], fillers=True
    )
    assert result.transcript["duration"] > 9.3


def test_a_word_that_another_speaker_talks_over_stays(caplog):
    result = planned([("long", 1, 2), ("um", 1.5, 1.8, FILLER), ("uh", 3, 3.3, FILLER)], fillers=True)
    assert result.transcript["text"] == " long um" and "someone else speaks over" in caplog.text


def test_phones_and_turns_move_too():
    phones = [{"phone": "n", "start": 3, "end": 3.2}, {"phone": "oʊ", "start": 3.2, "end": 3.5}]
    turns = [{"start": 1, "end": 3, "speaker": "A"}, {"start": 3, "end": 3.5, "speaker": "B"}]
    words = [("a", 0.5, 1), ("b", 1, 3, STRUCK), ("no", 3, 3.5, {"phones": phones})]
    moved = planned(words, more={"turns": turns}).transcript
    assert [phone["end"] for phone in words_of(moved)[1]["phones"]] == pytest.approx([1.2, 1.5])
    assert moved["turns"] == [{"start": 1, "end": 1.5, "speaker": "B"}]


@pytest.mark.parametrize(
    "said, text, gone",
    [
        ("The cat ran. The dog sat. It rained.", "The cat ran.\n\nit rained", ["The dog sat."]),
        ("So I think we— I think we should go.", "So I think we should go.", ["I think we—"]),
        (
            "I saw Dugod. This is dull and long. Bye now.",
            "I saw Duguid. Bye now.",
            ["This is dull and long."],
        ),
        ("It was twenty five past. Dull. The end.", "ANN: It was 25 past. The end.", ["Dull."]),
    ],
)
def test_a_text_cuts_only_what_it_leaves_out(said, text, gone):
    assert [cut["text"] for cut in planned(spaced(said), text=text).cuts] == gone


def test_short_excerpts_of_a_long_talk_are_not_pieced_together_from_elsewhere():
    said = [f"w{number}" for number in np.random.default_rng(0).zipf(1.3, 6000)]
    text = " ".join(word for first in range(500, 6000, 1000) for word in said[first : first + 20])
    assert len(planned(spaced(" ".join(said)), 2500, text=text).cuts) <= 8


@settings(max_examples=60, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.01, 0.3, 2]), st.floats(0.02, 0.5), st.integers(0, 2)), min_size=1
    ),
    st.sampled_from([None, 0, 0.5]),
    st.sampled_from([[], ["edl"]]),
)
def test_any_plan_keeps_every_other_word_whole_and_in_order(layout, max_pause, formats):
    words, time = [], 0.0
    for pause, length, kind in [*layout, (0, 0.2, 0)]:
        start, time = round(time + pause, 3), round(time + pause + length, 3)
        words.append((f"w{len(words)}", start, time, [{}, STRUCK, FILLER][kind]))
    result = planned(words, time + layout[0][0], fillers=True, max_pause=max_pause, formats=formats)
    kept, moved = [word for word in words if not word[3]], words_of(result.transcript)
    assert [word["word"] for word in moved] == [f" {word[0]}" for word in kept]
    for (_, start, end, _), word in zip(kept, moved, strict=True):
        assert 0 <= word["start"] < word["end"] <= result.transcript["duration"] + 1e-9
        assert word["end"] - word["start"] == pytest.approx(end - start, abs=0.017 if formats else 1e-6)
    longest = np.inf if max_pause is None else max(max_pause, 0.1) + 0.04
    assert all(-1e-9 <= after["start"] - word["end"] <= longest for word, after in pairwise(moved))
    assert all(a["start"] < a["end"] <= b["start"] for a, b in pairwise(result.cuts))


def test_the_command_transcribes_first_and_the_cut_has_the_kept_words(base, capsys):
    parts = [
        say(text) for text in ("Please open the window.", "This is not important.", "Thank you very much.")
    ]
    write_wav("it's {a} b.wav", np.hstack([part for each in parts for part in (each, silence(2))]))
    Path("kept.txt").write_text("Please open the window. Thank you very much.")
    command = [
        "cut",
        "it's {a} b.wav",
        "--model",
        "base",
        "--text",
        "kept.txt",
        "--max-pause",
        "0.5",
        "-o",
        "out",
    ]
    assert main([*command, "--dry_run"]) == 0 and not Path("out").exists()
    assert "text: This is not important." in capsys.readouterr().out
    assert main(command) == 0 and "removed 4 left-out words" in capsys.readouterr().out
    stated = words_of(json.loads(Path("out/it's {a} b.cut.json").read_text()))
    heard = words_of(base.transcribe("out/it's {a} b.cut.wav"))
    assert [word_key(word["word"]) for word in heard] == [word_key(word["word"]) for word in stated]
    edges = [abs(a[edge] - b[edge]) for a, b in zip(heard, stated, strict=True) for edge in ("start", "end")]
    assert np.mean(edges) < 0.025 and "important" not in Path("out/it's {a} b.cut.srt").read_text()


def test_fillers_are_found_for_a_transcript_that_has_none_and_it_stays_as_it_is(base):
    sound = [say("We are going to"), silence(0.3), say("um", speed=80), silence(0.3), say("the station.")]
    source = write_wav(Path("talk.wav"), np.hstack(sound))
    wordclock.get_writer("json", ".")(
        wordclock.correct(base.transcribe(source), replace={"station": "Quay"}), source
    )
    saved = Path("talk.json").read_bytes()
    result = wordclock.cut(source, fillers=True, model=base)
    assert result.words == {"filler": 1} and result.transcript["text"].endswith("to the Quay.")
    assert Path("talk.json").read_bytes() == saved


def test_a_cut_can_be_cut_again_and_nobody_s_work_is_lost(tmp_path):
    record(tmp_path, "talk.wav", seconds=3, rate=None)
    Path("noise.wav").unlink()
    Path("talk.cut.wav").write_bytes(b"mine")
    assert main(["cut", "talk.wav"]) == 0 and Path("talk.cut.wav.1.bak").read_bytes() == b"mine"
    assert main(["cut", "."]) == 0 and len(list(Path().glob("*.bak"))) == 1
    assert main(["cut", "talk.cut.wav", "--max_pause", "0", "--model", "never loaded"]) == 0
    corrected = wordclock.correct("talk.cut.json", replace={"w0": "mine"})
    assert corrected["cuts"] == json.loads(Path("talk.cut.json").read_text())["cuts"] != []
    wordclock.get_writer("json", ".")(corrected, "talk.cut.wav")
    assert main(["cut", "talk.wav"]) == 0 and "mine" in Path("talk.cut.json.1.bak").read_text()


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("talk.wav", 2, "say what to cut"),
        ("talk.wav --max_pause -1", 2, "at least 0"),
        ("talk.wav --fillers -f aaf", 2, "choose from edl"),
        ("talk.wav --fillers --timeline_only", 2, "needs a timeline format"),
        ("talk.wav --text other.txt", 1, "shares only"),
        ("talk.wav --fillers --transcript cues.srt", 1, "no word times"),
        ("other.txt --fillers", 1, "it is text"),
        ("- --fillers", 2, "cannot stand"),
    ],
)
def test_what_cannot_be_done_is_said_and_writes_nothing(arguments, status, message, capsys):
    save_transcript(write_wav(Path("talk.wav"), silence(1)), spaced("one two three " * 10), 20)
    Path("other.txt").write_text("quite another text " * 10)
    Path("cues.srt").write_text("1\n00:00:00,100 --> 00:00:00,900\nOne two\n")
    assert main(["cut", *arguments.split()]) == status and message in capsys.readouterr().err
    assert not list(Path().glob("*cut*"))


def test_a_job_that_is_stopped_leaves_no_file(tmp_path):
    def stop(done, total):
        if done > 1:
            raise KeyboardInterrupt

    source, before = record(tmp_path, "talk.mp4"), set(Path().iterdir())
    with pytest.raises(KeyboardInterrupt):
        wordclock.cut(source, progress=stop)
    assert set(Path().iterdir()) == before


def test_a_timeline_alone_comes_with_a_page_that_does_not_play_the_original(tmp_path):
    record(tmp_path, "talk.mp4", seconds=3)
    assert main(["cut", "talk.mp4", "--timeline_only", "-f", "edl", "-f", "html", "--fps", "auto"]) == 0
    assert "talk.mp4" not in Path("talk.cut.html").read_text()


def test_speakers_of_a_saved_transcript_get_the_given_names():
    path = write_wav(Path("talk.wav"), silence(3))
    Path("said.json").write_text(json.dumps(transcript(segment("Hello there.", 1, speaker="SPEAKER_00"))))
    result = wordclock.cut(path, dry_run=True, max_pause=0.5, transcript="said.json", speaker_names="Ann")
    assert [each["speaker"] for each in result.transcript["segments"]] == ["Ann"]
