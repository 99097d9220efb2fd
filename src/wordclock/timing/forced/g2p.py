"""G2P, from written words to sounds: by a network or by rules where a language has them, or else loosely."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, repeat

import numpy as np

from wordclock.asr.base import Pronunciation
from wordclock.asr.passage import Passage
from wordclock.backends.base import Ints
from wordclock.text.fillers import is_always_filler, written_filler
from wordclock.text.words import bare_word
from wordclock.timing.forced.g2p_network import Sound, alphabet, folded, read_letters, spread
from wordclock.timing.forced.liaison import liaison
from wordclock.timing.forced.numbers import number_words, ordinal_words
from wordclock.timing.forced.phones import (
    LOOSE_SOUNDS,
    NEAREST_PHONE,
    PAUSE,
    PHONES,
    READ_OUT,
    UNKNOWN,
    VOWELS,
)
from wordclock.timing.forced.romanized import has_rules, romanized_sounds

_SHORT_FORM = re.compile(r"\W*([A-Z]{2,5}s?|([A-Za-z]\.)+[A-Za-z]|(?i:[b-df-hj-np-tv-xz]{2,}|etc))\W*")
_WITH_SYLLABIC_R = "bs", "cs", "hr", "sk", "sl", "sr"  # where "vlk" and "smrt" are words
_SYLLABIC = re.compile(r"\w[rl][a-z]")
_PARTED_DIGITS = re.compile(r"\d\W\d")  # 3.5, 12:30
_JOINT = "(?:[-‐‑–—/,_…]|\\.\\.)+"  # between the parts of "twenty-one", "I-I" or "well,no"
_JOINTS = {"fr": re.compile(f"{_JOINT}(?![aeéèêiîouhy])")}  # a liaison sounds the t of "peut-être"
_BROKEN_OFF = re.compile(r"(?i)\W*([b-df-hj-np-tv-xz]{1,3})[-–—]+(\1.*|\W*)")  # "th-" and "w-what"
_HUMMED = re.compile(r"(?!mm$|hm$)(?:[Mm]+[ -]?h?|[Hh])m+(?:-h?m+)?")  # "Mm" and "mm-hmm", but no unit
_SAID_AS = {"en": {"mr": "mister", "mrs": "missus", "dr": "doctor", "ok": "okay", "vs": "versus"}}
_VOCALISE = re.compile("h?(?:ooh+|uu+h*|aa+h+|ooo+|aaa+)")  # sung on whichever vowel
_WORDLESS = re.compile(f"{_VOCALISE.pattern}|[aou]h+")
_COMMAS_BELOW = str.maketrans("şţ", "șț")  # Romanian is often typed with cedillas
_HUMS = {"m", "n", "ŋ"}
_NUMBER_ENDINGS = "st", "nd", "rd", "th", "s", "'s"  # which alone would be read as names of letters
_SAID_SIGNS = "%‰&#@°+=×÷"

LONGEST_WORD = 48  # characters: even at four tokens each, one word fits in half of a decoder
CLEAR = 0.6  # the clarity from which the acoustic model places English with little help


def has_phones(language: str) -> bool:
    """Return whether the language's words are read as phones, and not loosely by their letters."""
    return language in ("zh", "ja") or bool(alphabet(language))


def pronounce(passage: Passage, clarity: float) -> tuple[Ints, list[Pronunciation]]:
    """Return the passage's sounds, with a PAUSE before, between and after its words, and each word's part."""
    language = passage.language
    clear = language == "en" and bool(clarity >= CLEAR)
    texts = [word["word"] for word in passage.words]
    if "".join(texts).isupper():  # then capitals mark no short form
        texts = [_dotless(text, language).lower() for text in texts]
    joints = map(liaison, texts, [*texts[1:], ""]) if language == "fr" else repeat(None)
    words = list(map(_pronounced, texts, repeat(language), repeat(clear), joints))
    return np.array([PAUSE, *(sound for own, _ in words for sound in own)]), [word for _, word in words]


@lru_cache(maxsize=20_000)
def _pronounced(
    word: str, language: str, clear: bool, joint: int | None
) -> tuple[tuple[int, ...], Pronunciation]:
    """`joint` is a last sound that the next word brings out."""
    characters, found = "", list[Sound]()
    for part in _parts(word, language):
        if own := said_characters(_dotless(part, language))[: LONGEST_WORD - len(characters)]:
            found += ((sound, len(characters) + at) for sound, at in _part_sounds(part, own, language))
            characters += own
    if joint and found and found[-1][0] != joint:
        found.append((joint, len(characters) - 1))
    sounds, places = zip(*found or [(READ_OUT, 0)], strict=True)
    text = " " * word[:1].isspace() + (characters or "_")
    return (*sounds, PAUSE), Pronunciation(
        text, places, clear and max(sounds) < UNKNOWN and not characters.isdigit()
    )


def _dotless(text: str, language: str) -> str:
    """Turkish writes the capital of ı as I, which `lower` would turn into another vowel."""
    return text.replace("I", "ı") if language == "tr" else text


def _parts(word: str, language: str) -> list[str]:
    """Split a compound, since its parts would be misread as one word."""
    if word.strip().isalpha() or is_always_filler(word, language) or _HUMMED.fullmatch(bare_word(word)):
        return [word]
    if (broken := _BROKEN_OFF.fullmatch(word)) and not word.isupper():
        return [broken[1] + "-", *re.split(_JOINT, broken[2])]
    return [word] if _PARTED_DIGITS.search(word) else re.split(_JOINTS.get(language, _JOINT), word)


def _part_sounds(written: str, characters: str, language: str) -> Iterable[Sound]:
    """`characters` are the said ones of `written`."""
    if _HUMMED.fullmatch(bare_word(written)):
        signs = "~h~" if "mh" in characters else "~"
        return spread([LOOSE_SOUNDS[sign] for sign in signs], len(characters))
    if is_always_filler(written, language) and (filler := _filler_sounds(characters, language)):
        return filler
    if _BROKEN_OFF.fullmatch(written):
        return romanized_sounds(characters, language)
    if spoken := _SAID_AS.get(language, {}).get(characters):
        return spread(sounds_of(spoken, language)[0], len(characters))
    has_syllable = language in _WITH_SYLLABIC_R and _SYLLABIC.search(written)
    is_read_out = (is_short_form(written) and not has_syllable) or _PARTED_DIGITS.search(written)
    return zip(*sounds_of("#" * len(characters) if is_read_out else characters, language), strict=True)


def _filler_sounds(characters: str, language: str) -> list[Sound]:
    """However "uh", "um" or "hmm" is spelled, it is some neutral vowel, a hum, or both."""
    phones = NEAREST_PHONE[list(sounds_of(characters, language)[0])]
    names = {PHONES[phone] for phone in phones if phone < UNKNOWN}
    has_syllables = names - {*VOWELS, *_HUMS, "h", "x", "j"}  # as えーと does
    if characters == written_filler(language, has_vowel=True, has_hum=True):  # 嗯 does not show its vowel
        signs = "@~"
    elif has_syllables or _VOCALISE.fullmatch(characters):
        return []
    else:
        signs = "@" * bool(names & {*VOWELS} or not names & _HUMS) + "~" * bool(names & _HUMS)
    return [(LOOSE_SOUNDS[sign], at) for sign, at in zip(signs, (0, len(characters) - 1), strict=False)]


def said_characters(word: str) -> str:
    """Return the letters, marks, digits, apostrophes and the signs that are read out, in lower case."""
    plain = unicodedata.normalize("NFC", word).lower().replace("’", "'")
    return "".join(filter(_is_said, plain)).strip("'")


def is_wordless(word: str) -> bool:
    """Return whether it is like ooh, oh or ah."""
    return _WORDLESS.fullmatch(said_characters(word)) is not None


def is_short_form(word: str) -> bool:
    """Return whether it is like FBI, U.S. or km, whose letters do not show how it is said."""
    return _SHORT_FORM.fullmatch(word) is not None


@lru_cache(maxsize=20_000)
def sounds_of(characters: str, language: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return at least one sound, and the place of the character that each comes from."""
    if language == "ro":
        characters = characters.translate(_COMMAS_BELOW)
    if _VOCALISE.fullmatch(characters):
        return (LOOSE_SOUNDS["*"],), (0,)
    words = ordinal_words(characters) if language == "en" else []
    found = _spoken(words, language, len(characters)) or list(_sounds(characters, language))
    sounds, places = zip(*(found or [(UNKNOWN, 0)]), strict=True)
    return sounds, places


def _is_said(character: str) -> bool:
    kind = unicodedata.category(character)
    return kind[0] in "LMN" or kind == "Sc" or character in _SAID_SIGNS or character == "'"


def _sounds(characters: str, language: str) -> Iterator[Sound]:
    """Read each run of the language's own letters, of digits, and of anything else in its own way."""
    letters, first = alphabet(language), 0
    if not characters.isascii():
        characters = "".join(_without_foreign_accent(character, language) for character in characters)

    def kind(character: str) -> tuple[bool, bool, bool]:
        is_letter = folded(character)[0] in letters or (
            bool(letters) and unicodedata.category(character) == "Mn"
        )
        return is_letter, character.isdigit(), has_rules(character, language)

    for (is_letter, is_digit, _), group in groupby(characters, kind):
        run = "".join(group)
        # Letters beside a number change how it is said (2nd), unless the language has no spaces.
        is_number = is_digit and (run == characters or language in ("zh", "ja"))
        is_ending = language == "en" and run in _NUMBER_ENDINGS and characters[:first][-1:].isdigit()
        if is_letter and not is_ending:
            found = _by_network(run, language)
        elif is_number and (words := number_words(run, language)):
            found = _spoken(words, language, len(run))
        else:
            found = list(romanized_sounds(run, language))
        yield from ((sound, first + place) for sound, place in found)
        first += len(run)


def _spoken(words: list[str], language: str, characters: int) -> list[Sound]:
    """Return the sounds of the words that so many characters stand for."""
    return spread([sound for word in words for sound, _ in _sounds(word, language)], characters)


def _without_foreign_accent(character: str, language: str) -> str:
    """Return the plain letter for one that the language lacks, as in "naïve", so the word is read whole."""
    plain, letters = unicodedata.normalize("NFD", character)[0], alphabet(language)
    return plain if plain.isascii() and plain in letters and character not in letters else character


def _by_network(characters: str, language: str) -> list[Sound]:
    known = alphabet(language)
    seen = [
        (each, at) for at, character in enumerate(characters) for each in folded(character) if each in known
    ]
    sounds = read_letters("".join(letter for letter, _ in seen), language) if seen else ()
    return [(sound, seen[place][1]) for sound, place in sounds]
