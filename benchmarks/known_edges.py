"""Speech in many languages whose word edges are known by construction, in voices that training never used.

Festival reports where it put each word. Tux Paint's stamps have short phrases that people recorded, which
are trimmed and joined here, so only a phrase's outer edges are known. Both come from Debian's packages.
"""

import math
import re
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import RATE, Passage, Samples, read_samples
from recordings import TimedWord
from scipy.ndimage import median_filter
from scipy.signal import lfilter

SENTENCES = Path(__file__).with_name("known_edges.txt")
FESTIVAL_VOICES = {
    "ca": ("upc_ca_ona_hts", "latin-1"),
    "cs": ("czech_dita", "iso8859-2"),
    "fi": ("suo_fi_lj_diphone", "latin-1"),
    "hi": ("hindi_NSK_diphone", "utf-8"),
    "it": ("lp_diphone", "latin-1"),
    "mr": ("marathi_NSK_diphone", "utf-8"),
    "ru": ("msu_ru_nsh_clunits", "utf-8"),
    "te": ("telugu_NSK_diphone", "utf-8"),
}
SAY = """(set! said (SynthText "{text}")) (utt.save.wave said "{path}" 'riff)
    (mapcar (lambda (word) (if (item.daughters (item.relation word 'SylStructure))
        (format t "word %f %l\\n" (item.feat word "word_start")
            (mapcar (lambda (phone) (item.feat phone "end"))
                (apply append (mapcar item.daughters (item.relation.daughters word 'SylStructure)))))))
        (utt.relation.items said 'Word))"""
STAMPS = Path("/usr/share/tuxpaint/stamps")
SPLICED_LANGUAGES = "bg", "el", "es", "fr", "ro"  # its Danish texts have articles that are not said
PHRASES = {"spliced": slice(40), "more": slice(40, 130)}  # of each language, in a random order
TRIMMED_BELOW_DB = 25  # under the phrase's loudest 5 ms
CLICK_STEPS = 11  # of 5 ms; a sound under half as long is a click


def synthesised(language: str) -> Passage:
    voice, encoding = FESTIVAL_VOICES[language]
    lines = [line[3:] for line in SENTENCES.read_text("utf-8").splitlines() if line.startswith(language)]
    pieces, words = [], []
    for line in lines:
        with TemporaryDirectory() as folder:
            path = Path(folder, "said.wav")
            program = f"(Parameter.set 'Int_Method 'DuffInt) (voice_{voice}) " + SAY.format(
                text=line, path=path
            )
            printed = subprocess.check_output(
                ["festival", "--pipe"], input=program.encode(encoding), stderr=subprocess.STDOUT
            )
            offset = sum(map(len, pieces)) / RATE
            pieces += [read_samples(path), np.zeros(RATE // 4, np.float32)]
        for word, times in zip(line.split(), re.findall(rb"word (\S+) \((.*)\)", printed), strict=True):
            start, *borders, end = (offset + float(time) for time in b" ".join(times).split())
            words.append(TimedWord(word=word, start=start, end=end, borders=borders))
    return Passage(np.concatenate(pieces), [("\n".join(lines), words)], language)


def spliced(language: str, part: slice) -> Passage:
    """Join phrases of one or two words, half of them with no pause between."""
    random, phrases = np.random.default_rng(0), {}
    for sound in sorted(STAMPS.rglob(f"*_desc_{language}.ogg")):
        note = sound.with_name(sound.name.partition("_desc_")[0] + ".txt")
        written = note.read_text("utf-8") if note.exists() else ""
        if found := re.search(rf"^{language}\.utf8=([^\W\d]{{2,}}(?: [^\W\d]{{2,}})?)\.?$", written, re.M):
            phrases[found[1]] = sound
    pieces, words, chosen = [np.zeros(RATE // 2, np.float32)], [], random.permutation(list(phrases))[part]
    for text in chosen:
        start, speech = sum(map(len, pieces)) / RATE, _trimmed(read_samples(phrases[text]))
        own = [TimedWord(word=word, start=math.nan, end=math.nan) for word in text.split()]
        own[0]["start"], own[-1]["end"] = start, start + len(speech) / RATE
        pause = np.zeros(int(random.uniform(0.15, 0.5) * RATE) * random.integers(2), np.float32)
        pieces, words = [*pieces, speech, pause], [*words, *own]
    return Passage(np.concatenate([*pieces, pieces[0]]), [(", ".join(chosen) + ".", words)], language)


KNOWN_EDGES = {f"festival-{language}": partial(synthesised, language) for language in FESTIVAL_VOICES} | {
    f"{name}-{language}": partial(spliced, language, part)
    for name, part in PHRASES.items()
    for language in SPLICED_LANGUAGES
}


def _trimmed(samples: Samples) -> Samples:
    size = RATE // 200
    bright = lfilter([1, -0.9], 1, samples[: len(samples) // size * size])  # for hisses, against thumps
    levels = median_filter(bright.reshape(-1, size).std(axis=1), CLICK_STEPS, mode="constant")
    audible = np.flatnonzero(levels > levels.max() * 10 ** (-TRIMMED_BELOW_DB / 20))
    return samples[audible[0] * size : (audible[-1] + 1) * size] * (0.5 / np.abs(samples).max())
