"""Find where words, short phrases or syllables begin in scripts that are written without spaces."""

import re
import unicodedata
from itertools import accumulate

from wordclock.text.unicode_scripts import BURMESE, HAN, KANA, KHMER, LAO, THAI, han_model, phrase_parser

ONE_SCRIPT = f"([{KANA}{HAN}]+)|([{THAI}]+)|[{LAO}]+|[{BURMESE}]+|[{KHMER}]+"
# There is no phrase model for these three, but their spelling shows where a syllable begins.
SYLLABLE = "|".join(
    [
        # Lao: a vowel written before its consonant, or a consonant that carries a vowel or tone
        "[\u0ec0-\u0ec4]|(?<!\u0eab)\u0eab?[\u0e81-\u0eae\u0edc\u0edd](?=[\u0eb0-\u0ebd\u0ec8-\u0ecd])",
        # Burmese: a consonant that is neither stacked nor silenced, or a vowel that stands alone
        "(?<!\u1039)[\u1000-\u1021](?!\u1037?[\u1039\u103a])|[\u1023-\u102a]",
        # Khmer: a letter, not a subscript, that carries a vowel or a subscript
        "(?<!\u17d2)[\u1780-\u17b3](?=[\u17b6-\u17ca\u17d0\u17d2])",
    ]
)
NEVER_FIRST = "ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮะาำๅະາຳຽ"
NEVER_LAST = "เแโใไເແໂໃໄ\u1039\u17d2"


def phrase_starts(run: str, language: str) -> list[int]:
    """Return the offsets at which phrases begin in a run of letters without spaces or punctuation."""
    starts = {0}
    for part in re.finditer(ONE_SCRIPT, run):
        if part.lastindex:
            model = "thai" if part[2] else han_model(part[0], language)
            inside = list(accumulate(map(len, phrase_parser(model)(part[0])[:-1])))
        else:
            inside = [syllable.start() for syllable in re.finditer(SYLLABLE, part[0])]
        starts.update(part.start() + place for place in [0, *inside])
    return [place for place in sorted(starts) if place == 0 or _may_part(run[place - 1], run[place])]


def _may_part(left: str, right: str) -> bool:
    kind = unicodedata.category(right)
    if kind == "Nd":
        return not left.isdecimal()
    return kind == "Lo" and right not in NEVER_FIRST and left not in NEVER_LAST
