"""Word errors with --split_channels when each microphone also picks up the other speakers.

python benchmarks/crosstalk.py DATA --model base
"""

import argparse
import io
import wave
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from recordings import Recording, load_set
from scoring import TextErrors, text_errors

import wordclock

RATE, TURNS = 16_000, 12


@dataclass(frozen=True)
class Scene:
    bleed_db: float
    delay_ms: float = 3
    reverberation: float = 0  # seconds; if any, the bleed's echoes have twice the power of its direct sound
    speakers: int = 2
    overlap: float = 0  # the share of each turn that the next one begins in
    second_db: float = 0  # the second speaker's voice against the others'
    noise_db: float = -65


SCENES = [
    Scene(-26),
    Scene(-40, 0),
    Scene(-12, 10, 0.4),
    Scene(-6, 2, 0.4),
    Scene(-20, 5, 0.8, noise_db=-45),
    Scene(-20, 250),
    Scene(-18, 5, 0.4, speakers=4),
    Scene(-26, 5, 0.4, second_db=-15),
    Scene(-26, overlap=0.5),
    Scene(-12, 10, 0.4, overlap=0.5),
    Scene(-26, 5, 0.4, overlap=0.5, second_db=-15),
    Scene(-18, 5, 0.4, speakers=4, overlap=0.5),
    Scene(-200, overlap=0.5, second_db=-25),
]


def conversation(voices: list[list[Recording]], scene: Scene) -> tuple[np.ndarray, list[Recording]]:
    """Return each speaker's own sound, (speakers, samples), and what each says."""
    tracks, start, end = np.zeros((scene.speakers, 120 * RATE), np.float32), RATE, 0
    texts, free = [""] * scene.speakers, [0] * scene.speakers
    for turn in range(TURNS):
        speaker = turn % scene.speakers
        clip = voices[speaker][turn // scene.speakers]
        sound = wordclock.load_audio(str(clip.path))
        level = -23 + scene.second_db * (speaker == 1)
        start = max(start, free[speaker])
        tracks[speaker, start : start + len(sound)] = sound / sound.std() * 10 ** (level / 20)
        free[speaker], texts[speaker] = start + len(sound), f"{texts[speaker]} {clip.text}"
        start, end = start + round((1 - scene.overlap) * len(sound)), max(end, free[speaker])
    return tracks[:, : end + RATE], [replace(voices[0][0], text=text) for text in texts]


def microphones(tracks: np.ndarray, scene: Scene) -> np.ndarray:
    random, size = np.random.default_rng(0), 1 << 21
    mixed = tracks + random.normal(0, 10 ** (scene.noise_db / 20), tracks.shape)
    for source, track in enumerate(tracks):
        for target in set(range(len(tracks))) - {source}:
            times = np.arange(round(scene.reverberation * RATE)) / RATE
            echoes = random.normal(size=len(times)) * 1e-3 ** (times / (scene.reverberation or 1))
            response = np.append(1, echoes * np.sqrt(2 / ((echoes**2).sum() or 1)))
            response *= 10 ** (scene.bleed_db / 20) / np.linalg.norm(response)
            response = np.pad(response, (round(scene.delay_ms * RATE / 1000), 0))
            mixed[target] += np.fft.irfft(np.fft.rfft(track, size) * np.fft.rfft(response, size))[
                : len(track)
            ]
    return mixed.astype(np.float32)


def as_wav(channels: np.ndarray) -> bytes:
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        file.writeframes((channels.T.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return content.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="base")
    arguments = parser.parse_args()
    by_speaker = defaultdict(list)
    for recording in load_set(arguments.data / "timit"):
        if "_sa" not in recording.path.stem:  # everybody reads those two sentences
            by_speaker[recording.speaker].append(recording)
    model = wordclock.load_model(arguments.model)
    print("| Scene | Without bleed | Each channel as it is | `--split_channels` |\n| --- | --- | --- | --- |")
    for number, scene in enumerate(SCENES):
        voices = list(by_speaker.values())
        tracks, said = conversation(voices[number % 4 :], scene)
        mixed, clean = microphones(tracks, scene), microphones(tracks, replace(scene, bleed_db=-200))
        columns = [[model.transcribe(row, language="en")["text"] for row in rows] for rows in (clean, mixed)]
        split = model.transcribe(as_wav(mixed), language="en", split_channels=True)["segments"]
        names = [f"Channel {index + 1}" for index in range(scene.speakers)]
        columns.append(["".join(part["text"] for part in split if part["speaker"] == name) for name in names])
        errors = [sum(map(text_errors, said, texts), TextErrors()) for texts in columns]
        print(f"| {scene} | " + " | ".join(f"{each.percent:.1f}" for each in errors) + " |", flush=True)


if __name__ == "__main__":
    main()
