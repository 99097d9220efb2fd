"""A conversation between synthetic voices."""

from functools import cache

import numpy as np
from speech import RATE, say, silence

VOICES = {"Ann": "en-us+f3", "Bob": "en-us+m7", "Cy": "en-us+klatt4"}
LINES = [
    ("Ann", "Good morning, and welcome to the program. Today we talk about the weather in the mountains."),
    ("Bob", "Thank you very much for having me. It has been a very cold and a very long winter."),
    ("Ann", "How much snow did you get in the village this year?"),
    ("Cy", "I can answer that question. We had more than two meters of snow in the middle of January."),
    ("Bob", "That is right, and the road to the city was closed for three whole weeks."),
    ("Ann", "What did the children do when they could not go to school?"),
    ("Cy", "They stayed at home and played in the garden from the morning until the evening."),
    ("Bob", "Everybody was happy when the sun came back in the spring."),
]


@cache
def dialogue(lines=8):
    """The samples, and each line's (start, end, speaker). All eight lines take two windows."""
    parts, turns = [silence(0.5)], []
    for name, text in LINES[:lines]:
        start, sound = sum(map(len, parts)) / RATE, say(text, VOICES[name], 155)
        parts += [sound, silence(0.6)]
        turns.append((start, start + len(sound) / RATE, name))
    return np.concatenate(parts), turns


def sample_of(name):
    return say(
        "This is what my voice sounds like, so that you will know me the next time.", VOICES[name], 150
    )


def who_speaks(result, lines=8):
    """The speakers of the words in each line, joined by a plus if there are several."""
    words = [word for segment in result["segments"] for word in segment["words"]]
    return [
        "+".join(
            sorted({word["speaker"] for word in words if start < (word["start"] + word["end"]) / 2 < end})
        )
        for start, end, _ in dialogue(lines)[1]
    ]
