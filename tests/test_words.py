"""Written words out of text and tokens."""

import math
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wordclock.options import Options
from wordclock.text.repeats import find_repeats
from wordclock.text.words import has_letters, split_text, split_tokens, token_spans


class Bytes:
    """A vocabulary whose tokens are the given pieces, in order."""

    def __init__(self, pieces):
        self.token_bytes = pieces.__getitem__


@pytest.mark.parametrize(
    "language, expected",
    [
        ("en", " It| cost| $43,000,| or| 50%,| in| the| U.S.| (about| 3.14)."),
        ("en", " Wait—|what...|no--|well-known| and/or| don't"),
        ("en", ' He| said| " go| now "| - twice ...'),
        ("en", "One.\n\n***|\n\n- Two\n"),
        ("fr", " Aujourd'hui,| puis-je ?| « Oui »,| 43\u202f000 €"),
        ("es", " ¿Qué?| ¡ Hola !"),
        ("de", " »Ja«,| sagte| „er“."),
        ("hi", " क्षेत्र| में ।| है।"),
        ("ko", " 안녕하세요| iPhone을"),
        ("ja", "今日は|iPhone|で|香ばしく|焼いた。|「すごい」|と|3人が|言った"),
        ("zh", "我们|用|iPhone，|Wi-Fi|和|“照片”。"),
        ("th", "ฉัน|ไป|โรงเรียน|กับ|John|และ|เพื่อนๆ"),
        ("km", "ខ្ញុំ|ស្រ|លាញ់|Anna|ណាស់។"),
        ("lo", "ສະ|ບາຍ|ດີ|Anna|ເຈົ້າ"),
        ("my", "မြန်|မာ|စာ|Anna|ကို။"),
    ],
)
def test_one_written_word_is_one_word(language, expected):
    assert split_text(expected.replace("|", ""), language, Options()) == expected.split("|")


def test_the_punctuation_options_say_which_way_a_mark_goes():
    assert split_text(" a - b * c", "en", Options()) == [" a", " - b *", " c"]
    swapped = Options(prepend_punctuations="*", append_punctuations="-")
    assert split_text(" a - b * c", "en", swapped) == [" a -", " b", " * c"]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.text(" \n\xa0ab1.-'\"(«?—é\u0301क्ष香ばっー。「เก่าខ្ញុំမြန်ເຈົ້") | st.text())
def test_words_join_to_the_text_and_each_has_letters(text):
    words = split_text(text, "en", Options())
    assert "".join(words) == text
    assert all(map(has_letters, words)) or (len(words) == 1 and not has_letters(text))
    assert not any(unicodedata.category(word.lstrip()[0])[0] == "M" for word in words[1:])


@pytest.mark.parametrize("text", [" de ældre", "香ばしく焼いた", " यह क्षेत्र है"])
def test_characters_split_over_tokens_stay_whole(text):
    pieces = [bytes([byte]) for byte in text.encode()] + [b"\xe9"]
    words = split_tokens(Bytes(pieces), range(len(pieces)), [0.0] * len(pieces), "ja", Options())
    assert [word["word"] for word in words] == split_text(text, "ja", Options())


def test_a_probability_is_the_mean_of_the_tokens():
    pieces = [b" Hel", b"lo", b" \xc3", b"\xa6g"]
    words = split_tokens(Bytes(pieces), range(4), [math.log(p) for p in (0.2, 0.4, 0.5, 1)], "da", Options())
    assert [word["probability"] for word in words] == pytest.approx([0.3, 0.75])


def test_two_words_may_share_a_token():
    assert token_spans(["我", "们今", "", "天", "", "好"], ["我们", "今天", "好"]) == [(0, 2), (1, 4), (4, 6)]


def test_english_needs_no_phrase_model():
    code = (
        "import sys; from wordclock.options import Options; from wordclock.text.words import split_text;"
        "split_text(' “Yes” — no', 'en', Options());"
        "assert not {'budoux', 'rapidfuzz', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_words_that_differ_in_a_vowel_sign_are_no_repeat():
    assert not find_repeats([" की", " का", " के", " को"], 2)
    assert find_repeats([" की", " की,", " को"], 2) == [(0, 1, 2)]


@given(st.lists(st.sampled_from("abcd"), max_size=14), st.integers(2, 3))
def test_a_phrase_that_comes_often_enough_in_a_row_is_found(words, copies):
    spans = [(first, size) for first in range(len(words)) for size in range(1, 8)]
    has_one = any(
        words[first:][: size * copies] == (words[first:] + [""] * size)[:size] * copies
        for first, size in spans
    )
    assert bool(find_repeats(words, copies)) == has_one
