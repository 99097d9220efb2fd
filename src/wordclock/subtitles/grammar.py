"""The small words that decide where a line of each language breaks well."""

from functools import cache
from typing import NamedTuple

from wordclock.text.languages import language_code
from wordclock.text.unicode_scripts import HAN, HANGUL, KANA, THAI, is_mostly, uses


class Grammar(NamedTuple):
    articles: frozenset[str]  # and other determiners: never end a line
    conjunctions: frozenset[str]  # start a line well, end one badly
    prepositions: frozenset[str]  # the same, a little less so
    leaning: frozenset[str]  # auxiliaries and subjects, which belong with the verb that follows


def _grammar(
    articles: str = "", conjunctions: str = "", prepositions: str = "", leaning: str = ""
) -> Grammar:
    return Grammar(*(frozenset(words.split()) for words in (articles, conjunctions, prepositions, leaning)))


GRAMMARS = {
    "en": _grammar(
        "a an the my your his its our their every",
        "and but or nor because although though while whereas if unless until when whenever where which who"
        " whom whose that whether so than as how what why",
        "of to in on at by for with from into onto about after before between through during without within"
        " against among across toward towards upon under over since like",
        "i we he she they am is are was were be been being have has had will would shall should can could"
        " may might must do does did not very i'm i've i'll i'd we're we've we'll they're they've you're"
        " you've it's don't doesn't didn't can't won't isn't these those such more most"
        " other some any many each no there's that's he's she's",
    ),
    "de": _grammar(
        "der die das den dem des ein eine einen einem einer eines mein meine dein deine seine unser unsere",
        "und aber oder denn sondern weil dass wenn ob obwohl als während damit wie",
        "in im an am auf aus bei beim mit nach von vom zu zum zur für durch gegen ohne um über unter vor",
        "ich du er wir sehr",
    ),
    "es": _grammar(
        "el la los las un una unos unas mi mis tu tus su sus del al",
        "y e o u pero porque aunque que si cuando donde mientras como",
        "a de en con por para sin sobre entre hasta desde hacia",
        "no se me te le lo nos he ha han hemos había muy",
    ),
    "fr": _grammar(
        "le la les un une des du au aux mon ma mes ton ta tes son sa ses notre votre ce cet cette ces",
        "et mais ou donc car parce que qui si quand lorsque comme dont où",
        "à de en dans sur sous avec sans pour par chez vers entre depuis",
        "je tu il ils on ne se me te ai a ont avons avez est sont très",
    ),
    "it": _grammar(
        "il lo la i gli le un uno una del della dei delle al alla nel nella",
        "e ed o ma perché che se quando mentre come dove",
        "di a da in con su per tra fra senza",
        "non si mi ti ci ho ha hanno abbiamo è molto",
    ),
    "nl": _grammar(
        "de het een mijn jouw onze hun",
        "en maar of want omdat dat als terwijl hoewel toen",
        "in op aan van met voor naar bij uit over door zonder tot",
        "ik jij hij wij we heel",
    ),
    "pt": _grammar(
        "o a os as um uma uns umas do da dos das no na nos nas ao meu minha seu sua",
        "e ou mas porque que se quando enquanto como onde",
        "de em com por para sem sobre entre até desde",
        "não me te eu muito",
    ),
    "ru": _grammar(
        "",
        "и а но или что чтобы если когда потому хотя который которая которые как где",
        "в во на с со к ко по о об от до из у за для без при про над под через",
        "не ни я мы очень",
    ),
    "ar": _grammar(
        "", "و أو ثم لكن لأن إذا عندما الذي التي أن", "في من إلى على عن مع بين حتى", "لا لم لن قد"
    ),
}


@cache
def grammar_of(language: str) -> Grammar:
    return GRAMMARS.get(language_code(language) or "", _grammar())


def guess_language(text: str) -> str:
    """Guess a text's language from its script or its function words. Return "" if neither tells."""
    sample = text[:4000]
    if is_mostly(HAN + KANA, sample):
        return "ja" if uses(KANA, sample) else "zh"
    for code, script in (("ko", HANGUL), ("th", THAI)):
        if is_mostly(script, sample):
            return code
    words = sample.lower().split()
    small = {code: frozenset().union(*grammar) for code, grammar in GRAMMARS.items()}
    hits = {code: sum(word in known for word in words) for code, known in small.items()}
    best = max(hits, key=hits.__getitem__)
    return best if 6 * hits[best] > len(words) else ""
