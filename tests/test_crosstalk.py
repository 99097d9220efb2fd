"""Microphones that pick up each other's speakers: each voice stays on its own channel alone."""

import re

import numpy as np
import pytest
from recordings import SENTENCES, ffmpeg
from speech import RATE, say, silence, write_wav

import wordclock
from wordclock.media import open_audio

VOICES = "en-gb", "en-us+f3", "en-us"
TURN = 3.5  # seconds; the longest sentence takes less


def turns(speakers, step=TURN):
    """Each speaker's own sound, as they take turns at the sentences: (speakers, samples)."""
    tracks = np.tile(silence(step * len(SENTENCES) + TURN), (speakers, 1))
    for turn, sentence in enumerate(SENTENCES):
        spoken = 0.5 * say(sentence, VOICES[turn % speakers], 150)
        tracks[turn % speakers, round((0.3 + turn * step) * RATE) :][: len(spoken)] += spoken
    return tracks


def microphones(tracks, decibels, delay=0.0, reverberation=0.0):
    random, times = np.random.default_rng(0), np.arange(RATE // 2) / RATE
    echoes = random.normal(0, 0.05, len(times)) * 1e-3 ** (times / reverberation) if reverberation else []
    response = np.r_[silence(delay), 1, echoes]
    response *= 10 ** (decibels / 20) / np.linalg.norm(response)
    spectra = np.fft.rfft(tracks.sum(axis=0) - tracks, 1 << 19) * np.fft.rfft(response, 1 << 19)
    return tracks + np.fft.irfft(spectra)[:, : tracks.shape[1]] + random.normal(0, 2e-4, tracks.shape)


def split(path):
    audio = open_audio(path)
    return np.stack([np.concatenate(list(audio.channel(index).blocks())) for index in range(audio.channels)])


def powers(samples):
    return (samples[..., : samples.shape[-1] // 800 * 800].reshape(*samples.shape[:-1], -1, 800) ** 2).mean(
        -1
    )


def assert_separated(found, tracks):
    for own, wanted in zip(powers(found[:, : tracks.shape[1]]), powers(tracks), strict=True):
        is_speaking = wanted > 0.01 * wanted.max()
        is_away = np.convolve(wanted, np.ones(13), "same") == 0
        assert (own[is_speaking] > 0.3 * wanted[is_speaking]).all()
        assert own[is_away].max(initial=0) < 1e-6


@pytest.mark.parametrize(
    ("speakers", "decibels", "delay", "reverberation"),
    [
        (2, -26, 0, 0),
        (2, -8, 0.002, 0),
        (2, -40, 0.02, 0),
        (2, -15, 0.3, 0),
        (2, -14, 0.01, 0.4),
        (3, -20, 0.005, 0.3),
    ],
)
@pytest.mark.parametrize("step", [TURN, 1.8])
def test_bleed_goes_and_overlapping_speech_stays(tmp_path, speakers, decibels, delay, reverberation, step):
    tracks = turns(speakers, step)
    mixed = microphones(tracks, decibels, delay, reverberation)
    assert_separated(split(write_wav(tmp_path / "room.wav", mixed.T)), tracks)


def test_echoes_that_add_up_to_more_than_their_source_are_no_voice(tmp_path):
    tracks = turns(2)
    mixed = microphones(tracks, -5, 0.002, 0.4)
    assert_separated(split(write_wav(tmp_path / "room.wav", mixed.T)), tracks)


def test_a_quiet_speaker_a_silent_one_and_a_lossy_codec(tmp_path):
    tracks = turns(3) * np.array([[1], [0.1], [0]])
    write_wav(tmp_path / "room.wav", microphones(tracks, -20, 0.004).T)
    assert_separated(split(ffmpeg(tmp_path, "-i room.wav -ar 48000 -mapping_family 255 room.opus")), tracks)


@pytest.mark.parametrize("decibels", [-1, 0, 0.3, 1])
@pytest.mark.parametrize("lag", [0, 20])
def test_a_guest_between_two_microphones_stays_on_at_least_one(tmp_path, decibels, lag):
    *hosts, guest = turns(3)
    shares = [0.5 * guest, 0.5 * 10 ** (decibels / 20) * np.roll(guest, lag)]
    mixed = microphones(np.stack(hosts), -6, 0.002, 0.4) + shares
    found, wanted = powers(split(write_wav(tmp_path / "room.wav", mixed.T))), powers(shares[0])
    is_speaking = wanted > 0.01 * wanted.max()
    assert (found.max(axis=0)[: len(wanted)][is_speaking] > 0.3 * wanted[is_speaking]).all()


@pytest.mark.parametrize("balance", [0.97, 1, 1.03])
def test_a_voice_in_the_middle_of_a_panned_mix_stays_on_the_first_channel(tmp_path, balance):
    left, right, middle = turns(3)
    mixed = microphones(np.stack([left, right]), -6) + [middle, balance * middle]
    assert_separated(split(write_wav(tmp_path / "mix.wav", mixed.T)), np.stack([left + middle, right]))


def test_independent_channels_are_not_changed(tmp_path):
    tracks = turns(2, 1.0) * np.array([[0.8], [0.02]])
    assert np.allclose(split(write_wav(tmp_path / "call.wav", tracks.T)), tracks, atol=1e-4)


def test_a_copy_of_a_channel_is_silent_and_near_equals_are_both_kept(tmp_path):
    (voice,) = turns(1)
    first, second = split(write_wav(tmp_path / "copy.wav", np.stack([voice, voice], 1)))
    assert np.allclose(first, voice, atol=1e-4) and not second.any()
    pair = np.stack([voice, 0.9 * np.roll(voice, 20)])
    assert np.allclose(split(write_wav(tmp_path / "pair.wav", pair.T)), pair, atol=1e-4)


def test_each_word_is_written_once_on_its_speakers_channel(tmp_path):
    model, tracks = wordclock.load_model("tiny", "cpu"), turns(2, 2.2)

    def words(mixed):
        result = model.transcribe(
            write_wav(tmp_path / "room.wav", mixed.T), language="en", split_channels=True
        )
        texts = [
            "".join(segment["text"] for segment in result["segments"] if segment["speaker"] == speaker)
            for speaker in ("Channel 1", "Channel 2")
        ]
        return [re.findall(r"\w+", text.lower()) for text in texts]

    for channel, found in enumerate(words(microphones(tracks, -26, 0.003))):
        said = re.findall(r"\w+", " ".join(SENTENCES[channel::2]).lower())
        assert abs(len(found) - len(said)) <= 2 and len(set(said) - set(found)) <= 3
