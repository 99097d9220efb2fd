"""Common words with their pronunciations, from which G2P learns."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

from fugashi import Tagger
from pocketsphinx import get_model_path
from wordfreq import top_n_list

from training.espeak import in_ipa
from training.g2p import LONGEST
from training.ipa import FROM_ARPABET, nearest_phones
from training.recordings import Recording
from wordclock.timing.forced.g2p import is_short_form, said_characters
from wordclock.timing.forced.g2p_network import folded
from wordclock.timing.forced.phones import VOWELS
from wordclock.timing.forced.romanized import LONGEST_KANJI_WORD

# eSpeak NG reads Arabic, Hebrew, Thai and Urdu too poorly to learn from.
LANGUAGES = """bg bn ca cs da de el es et fa fi fr hi hr hu id is it ko lt lv mk ms nl no pl pt ro ru sk sl sv
    ta tr uk vi""".split()  # noqa: SIM905
WORD_LISTS = {"hr": "sh", "no": "nb"}  # where wordfreq has another code
WORDS = 12_000  # of a language
JAPANESE_WORDS = 30_000
RAREST_LETTER = 12  # words that have it; any rarer letter is foreign

Dictionary = dict[str, str]  # the commonest word first


def dictionaries(data: Path, english_speech: list[Recording]) -> dict[str, Dictionary]:
    others = {language: _by_espeak(_common_words(language, data), language) for language in LANGUAGES}
    return {"en": _english(english_speech), "ja": _japanese(), **others}


def _common_words(language: str, data: Path) -> list[str]:
    if language == "et":  # wordfreq lacks it, and its spelling is regular enough for a few sentences to do
        texts = (json.loads(path.read_text())["text"] for path in sorted(data.glob("common-voice/et/*.json")))
        return list(dict.fromkeys(said_characters(word) for text in texts for word in text.split()))
    return top_n_list(WORD_LISTS.get(language, language), WORDS)


def _by_espeak(words: list[str], language: str) -> Dictionary:
    def script(word: str) -> set[str]:
        return {unicodedata.name(letter, "?").split()[0] for letter in word}

    [(own, _)] = Counter(name for word in words for name in script(word)).most_common(1)
    words = [word for word in words if script(word) == {own} and not is_short_form(word)]
    entries = {}
    # wordfreq writes Greek's final sigma like any other.
    for word, ipa in zip(words, in_ipa([re.sub("σ$", "ς", word) for word in words], language), strict=True):
        letters = "".join(map(folded, word))
        phones = [phone for phone, _ in groupby(nearest_phones(ipa, language))]
        if len(letters) == 1 and phones[:1] != [
            "j"
        ]:  # a preposition or an elided article, not the letter's name
            phones = [phone for phone in phones if phone not in VOWELS] or phones
        # A bracket marks a switch of language, and too many phones a word that was spelled out.
        if "(" not in ipa and 0 < len(phones) <= 2 * len(letters) and len(letters) <= LONGEST:
            entries[letters] = " ".join(phones)
    counts = Counter(letter for word in entries for letter in set(word))
    rarest = RAREST_LETTER * len(entries) / WORDS
    return {word: phones for word, phones in entries.items() if min(counts[each] for each in word) >= rarest}


def _english(speech: list[Recording]) -> Dictionary:
    """Return the CMU Pronouncing Dictionary, with the variant that speakers use most where that is known."""
    lines = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text().splitlines()
    entries = {
        word: " ".join(FROM_ARPABET[name] for name in names)
        for word, *names in map(str.split, lines)
        if re.fullmatch("[a-z']+", word) and len(word) <= LONGEST
    }
    heard: dict[str, Counter[str]] = defaultdict(Counter)
    for recording in speech:
        for index, phones in groupby(recording.phones, lambda phone: phone.word):
            heard[recording.words[index]][" ".join(phone.name for phone in phones)] += 1
    entries |= {w: own.most_common(1)[0][0] for w, own in heard.items() if w in entries and own.total() >= 5}
    return {word: entries[word] for word in top_n_list("en", 50_000) if word in entries} | entries


def _japanese() -> Dictionary:
    """Return the kana of common words with kanji, by UniDic."""
    tagger, entries = Tagger(), {}
    for word in top_n_list("ja", JAPANESE_WORDS):
        if len(word) <= LONGEST_KANJI_WORD and re.fullmatch("[\u4e00-\u9fff][\u4e00-\u9fff々ぁ-ん]*", word):
            parts = [token.feature.pron for token in tagger(word)]
            if all(parts):
                entries[word] = "".join(parts)
    return entries
