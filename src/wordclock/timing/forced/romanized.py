"""G2P by way of Latin letters: by rule for Mandarin and Japanese, and loosely for any other writing."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from wordclock.timing.forced.g2p_network import Sound, lexicon
from wordclock.timing.forced.phones import BEFORE_REST, LOOSE_SOUNDS, READ_OUT, UNKNOWN, phone_table

_UNSPELLED = {"?": [UNKNOWN], "#": [READ_OUT]}
_RULES: Mapping[str, Mapping[str, list[int]]] = {
    "loose": {letters: [sound] for letters, sound in LOOSE_SOUNDS.items()} | _UNSPELLED,
    # Unaspirated stops sound like English b, d, ɡ and dʒ, which are seldom voiced at the start of a word.
    "pinyin": phone_table("""
        b b | p p | m m | f f | d d | t t | n n | l l | g ɡ | k k | h x | j tɕ | q tɕ | x ɕ | zh dʒ | ch tʃ
        | sh ʃ | r ɹ | z ts | c ts | s s | y j | w w | ng ŋ | zhi dʒ ɨ | chi tʃ ɨ | shi ʃ ɨ | ri ɹ ɨ | zi ts ɨ
        | ci ts ɨ | si s ɨ | ju tɕ y | qu tɕ y | xu ɕ y | yu y | jue tɕ y ɛ | que tɕ y ɛ | xue ɕ y ɛ | yue y ɛ
        | juan tɕ y ɛ n | quan tɕ y ɛ n | xuan ɕ y ɛ n | yuan y ɛ n | yi i | wu u | ye j ɛ | yan j ɛ n
        | ang ɑ ŋ | uang w ɑ ŋ | yang j ɑ ŋ | a a | o o | e ʌ | i i | u u | v y | ai aɪ | ei eɪ | ao aʊ
        | ou oʊ | er ʌ ɹ | ong ʊ ŋ
        | ia j a | ian j ɛ n | iang j ɑ ŋ | iao j aʊ | ie j ɛ | iu j oʊ | iong j ʊ ŋ | ua w a | uai w aɪ
        | uo w o | ui w eɪ | un w ʌ n | ue y ɛ
    """),
    "romaji": phone_table("""
        a a | i i | u ɨ | e e | o o | ou o | ei e | k k | g ɡ | s s | sh ɕ | z z | j dʒ | t t | ch tɕ | ts ts
        | d d | n n | h h | f f | b b | p p | m m | y j | r r | w w | v v | wo o | ny ɲ | shy ɕ | chy tɕ
        | jy dʒ | hi ɕ i
    """)
    | _UNSPELLED,
}
# Where the commonest reading in plain Latin letters has other phones than are said: ü, which is written v
# here, and frequent words. A row has characters, their reading, and its contexts, where _ is the character.
_PINYIN = """
    女 nv _ | 绿綠旅律虑慮吕呂铝鋁屡屢履驴驢滤濾缕縷侣侶氯率 lv _ | 率 shuai _领 _領 _先 坦_
    | 地 di _方 _区 _區 _球 _图 _圖 _点 _點 _位 _上 _下 _面 _址 _铁 _鐵 _理 _震 土_ 当_ 當_ 各_ 基_ 本_
    | 地 di _产 _產 _狱 _质 _带 _域 内_ 天_ 大_ 场_ 在_ 民_ | 佛 fo _教 _山 _像 _法 _陀 | 藏 zang 西_ _族 宝_
    | 长長 chang _期 _沙 _江 _春 _城 _度 _久 _远 _遠 _征 _安 _篇 _时 _時 延_ 擅_ 漫_ 很_ 最_ 太_
    | 重 chong _新 _庆 _慶 _建 _复 _複 _组 _返 _申 _现 _启 双_ | 调調 tiao _整 _节 _節 _控 _解 _和 协_ 協_ 空_
    | 的 di 目_ _确 _確 | 了 liao _解 不_ | 行 hang 银_ 銀_ _业 _業 _列 _情 排_ | 觉覺 jiao 睡_ 午_
    | 乐樂 yue 音_ _器 _队 _隊 _团 _曲 | 还還 huan 归_ 歸_ 偿_ 償_ _原 | 都 du 首_ 成_ _市 | 差 chai 出_
    | 会會 kuai _计 _計 | 着著 zhao 睡_ _急 _火 | 似 shi _的 | 角 jue _色 主_ | 校 jiao _对 _對 _正
    | 给給 ji 供_ _予 | 省 xing 反_ | 降 xiang 投_ | 模 mu _样 _樣 | 没沒 mo 淹_ 沉_ _收 | 露 lou _面
"""
_VOWELLESS = range(0x590, 0x1800)  # Hebrew, Arabic, the Indic scripts, Thai and more leave vowels unwritten
_HAN = re.compile("[\u3400-\u9fff々]")
_KANA = re.compile("[\u3041-\u30ff]")
_SMALL_KANA = "ゃゅょぁぃぅぇぉャュョァィゥェォ"  # each replaces the vowel before it
_LENGTH_MARKS = "っッー"
_PARTICLES = {"は": "わ", "へ": "え"}  # as they are said at the end of a phrase
LONGEST_KANJI_WORD = 4  # characters


def romanized_sounds(characters: str, language: str) -> Iterator[Sound]:
    if language == "ja" and all(_HAN.match(each) or _KANA.match(each) for each in characters):
        stem, last = characters[:-1], characters[-1]
        yield from _by_rules("romaji", _in_romaji(stem + _PARTICLES.get(last, last) if stem else last))
    elif language == "zh" and all(map(_HAN.match, characters)):
        for place in range(len(characters)):
            sounds = [sound for sound, _ in _by_rules("pinyin", [_in_pinyin(characters, place)])] or [UNKNOWN]
            if place + 1 < len(characters):
                sounds[-1] = BEFORE_REST.get(sounds[-1], sounds[-1])
            yield from ((sound, place) for sound in sounds)
    else:
        yield from _by_rules("loose", [_in_latin(character, language) for character in characters])


def has_rules(character: str, language: str) -> bool:
    return language in ("zh", "ja") and bool(_HAN.match(character) or _KANA.match(character))


def _by_rules(name: str, spellings: Sequence[str]) -> Iterator[Sound]:
    """Read the Latin letters of each character by the longest rules that match. Doubled ones count once."""
    places = [place for place, letters in enumerate(spellings) for _ in letters]
    for match in _pattern(name).finditer("".join(spellings)):
        yield from ((sound, places[match.start()]) for sound in _RULES[name][match[1] or match[0]])


@cache
def _pattern(name: str) -> re.Pattern[str]:
    letters = sorted(filter(str.isalpha, _RULES[name]), key=len, reverse=True)
    return re.compile("(" + "|".join(letters) + r")\1*" + "|[?#]" * ("?" in _RULES[name]))


def _in_pinyin(characters: str, place: int) -> str:
    character, readings = characters[place], _other_readings()
    contexts = "_" + characters[place + 1 : place + 2], characters[:place][-1:] + "_"
    listed = (readings.get((character, context)) for context in contexts if context != "_")
    return next(filter(None, listed), readings.get((character, "_"))) or _in_latin(character, "zh")


@cache
def _other_readings() -> dict[tuple[str, str], str]:
    rows = map(str.split, _PINYIN.split("|"))
    return {(sign, context): said for signs, said, *own in rows for sign in signs for context in own}


def _in_romaji(characters: str) -> list[str]:
    spellings: list[str] = []
    while rest := characters[len(spellings) :][:LONGEST_KANJI_WORD]:
        word = next((rest[:n] for n in range(len(rest), 0, -1) if rest[:n] in lexicon("ja")), rest[0])
        kana = lexicon("ja").get(word, word)
        spellings += [""] * len(word)
        for index, sign in enumerate(kana):
            place = len(spellings) - len(word) + index * len(word) // len(kana)
            if sign in _SMALL_KANA and (spellings[place] or place):
                before = place if spellings[place] else place - 1
                spellings[before] = spellings[before][:-1]
            spellings[place] += "" if sign in _LENGTH_MARKS else _in_latin(sign, "ja")
    return spellings


def _in_latin(character: str, language: str) -> str:
    """Transliterate, with ? for a sound that the writing does not give away, and # for what is read out."""
    kind = unicodedata.category(character)
    if character == "'" or "a" <= character <= "z":
        return character
    if kind[0] not in "LM":
        return "#"
    if language in ("ja", "yue") and _HAN.match(character):
        return "??"  # the transliteration would be Mandarin
    from anyascii import anyascii

    return anyascii(character).lower() + "?" * (kind == "Lo" and ord(character) in _VOWELLESS)
