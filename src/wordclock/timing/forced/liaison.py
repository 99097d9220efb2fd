"""French liaison: the last letter of some words is sounded only before a vowel, as in "les amis"."""

import re

from wordclock.timing.forced.phones import PHONES

# Only those that speakers make nearly always: determiners, pronouns, short prepositions and adjectives.
_WORDS = {
    "z": """les des ces mes tes ses nos vos leurs aux nous vous ils elles deux trois quelques plusieurs
        certains autres dans chez sans sous très plus petits petites grands grandes bons bonnes""",
    "n": "un aucun mon ton son on en bien",
    "t": "tout petit grand quand dont est",
}
_CONSONANTS = {word: PHONES.index(phone) for phone, words in _WORDS.items() for word in words.split()}
_LAST_WORD = re.compile(r"(?:\w+['’])?(\w+)")  # with no mark after it
# A vowel or a mute h, but not the few words that resist a liaison.
_OPENS = re.compile(
    r"(?!(?:et|ou|oui|onze|onzième|euh)\b)"
    r"(?:[aàâeéèêiîoôœu]|y\b|yeux|h(?:omm|eur[eé]|abit|ist|um[aeo]|[oô](?:pi|tel)|ive|erb|uil|onn|ori|yp))"
)


def liaison(word: str, following: str) -> int | None:
    """Return the phone that joins a word to the next, if any."""
    last = _LAST_WORD.fullmatch(word.strip().lower())
    return _CONSONANTS.get(last[1]) if last and _OPENS.match(following.strip().lower()) else None
