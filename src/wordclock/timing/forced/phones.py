"""The phones that the precise aligner knows, and the looser sounds that stand in for them."""

import numpy as np

from wordclock.backends.base import Floats

# Broad IPA. ʌ includes schwa and r the tap. Length, tone, aspiration and palatalisation are not told apart.
_ENGLISH = "ɑ æ ʌ ɔ aʊ aɪ b tʃ d ð ɛ ɝ eɪ f ɡ h ɪ i dʒ k l m n ŋ oʊ ɔɪ p ɹ s ʃ t θ ʊ u v w j z ʒ"
_OTHERS = "a e o y ø ɨ ɑ̃ ɛ̃ ɔ̃ r ʁ x ɲ ts ɕ tɕ"
PHONES = ["-", *_ENGLISH.split(), *_OTHERS.split()]
VOWELS = [phone for phone in PHONES if phone[0] in "ɑæʌɔaɛɝeɪioʊuyøɨ"]
SONORANTS = {*VOWELS, "m", "n", "ŋ", "ɲ", "l", "ɹ", "r", "w", "j"}
PAUSE = 0
UNKNOWN = len(PHONES)  # some speech sound
HALVES = 2 * len(PHONES) - 1  # phone p's halves are the classes 2p - 1 and 2p; a pause has only class 0


def phone_table(rows: str) -> dict[str, list[int]]:
    """Read rows such as "x k s | y j", each some letters and their phones."""
    return {row.split()[0]: list(map(PHONES.index, row.split()[1:])) for row in rows.split("|")}


# The phones that a Latin letter may resemble in some language, the likeliest first. * is a wordless vowel,
# @ the vowel of a filler and ~ its hum.
LOOSE = phone_table("""
    a a ɑ æ ʌ | b b p v | c k s ts tʃ | d d t ð | e e ɛ ɪ ʌ ø | f f v | g ɡ k dʒ ŋ x | h h x ʁ | i i ɪ j ɨ
    | j dʒ j ʒ x tɕ | k k ɡ | l l j | m m n | n n ŋ ɲ m | o o ɔ oʊ u ʌ | p p b f | q k tɕ ʁ | r r ɹ ʁ ɝ l
    | s s z ʃ | t t d θ ts | u u ʊ w ɨ y o | v v f b | w w v u | x ʃ s k x ɕ | y j i ɪ ɨ | z z s ts ð
    | ch tʃ tɕ ʃ k x | sh ʃ ɕ s | zh ʒ dʒ tʃ | ng ŋ n | th t θ ð | ph f p | kh x k | * u o a oʊ ɑ ʌ ɔ m
    | @ ʌ ɛ ɝ ø a æ ɑ | ~ m n
""")
# A sound is a phone, UNKNOWN, or one of these.
READ_OUT = UNKNOWN + 1  # a digit, sign or initial, which may stand for whole words with pauses between
LOOSE_SOUNDS = {letters: READ_OUT + 1 + index for index, letters in enumerate(LOOSE)}
# Or it is the last phone of a Mandarin syllable that a rest may follow, since "words" there are guesses.
_FINALS = list(
    map(PHONES.index, ("a", "o", "ʌ", "i", "u", "y", "ɨ", "ɛ", "aɪ", "eɪ", "aʊ", "oʊ", "n", "ŋ", "ɹ"))
)
BEFORE_REST = {phone: READ_OUT + 1 + len(LOOSE) + index for index, phone in enumerate(_FINALS)}
FILLED_PAUSE = READ_OUT + 1 + len(LOOSE) + len(_FINALS)  # in no text; it has a column of the search's table
NEAREST_PHONE = np.array(
    [*range(UNKNOWN + 1), UNKNOWN, *(phones[0] for phones in LOOSE.values()), *_FINALS, PAUSE]
)
IS_CONSONANT = np.array([0 < phone < UNKNOWN and PHONES[phone] not in VOWELS for phone in NEAREST_PHONE])

# Phones that accents, stress and misreading turn into each other, by the share of frames where they do.
KIN = {
    0.25: "a ɑ | e ɛ | o ɔ | ɪ ɨ | r ɹ | x h | ʃ ɕ | tʃ tɕ",
    0.2: """ɑ æ ʌ ɔ aʊ aɪ ɛ ɝ eɪ ɪ i oʊ ɔɪ ʊ u a e o y ø ɨ ɑ̃ ɛ̃ ɔ̃ | s z ts | t d | ʃ ʒ tʃ dʒ ɕ tɕ | m n ŋ ɲ
        | θ ð f v | k ɡ | p b | ʁ x r""",
}
# Training had little of the phones that English lacks, so in a new voice the network often hears these.
HEARD_AS = phone_table("""
    a ʌ æ ɛ | e eɪ ɪ i | o oʊ u ʌ | y i ɪ u | ø ʌ ɝ ʊ | ɨ i ʌ u | ɑ̃ ɑ ɔ oʊ o n | ɛ̃ æ ʌ a ɛ n | ɔ̃ o oʊ u n
    | r d l | ʁ h v l | x f k | ɲ n j | ts t s | ɕ s | tɕ t dʒ
""")
MISHEARD = 0.3  # the share of their frames


def likenesses() -> Floats:
    """Return how each sound is shared among the phones: (sounds, phones). UNKNOWN and READ_OUT have none."""
    shares = np.eye(len(NEAREST_PHONE), len(PHONES), dtype=np.float32)
    for phone, others in HEARD_AS.items():
        own = PHONES.index(phone)
        shares[own, own], shares[own, others] = 1 - MISHEARD, MISHEARD / len(others)
    shares[list(BEFORE_REST.values())] = shares[_FINALS]
    for letters, phones in LOOSE.items():
        weights = 1 / np.arange(2, len(phones) + 2)
        shares[LOOSE_SOUNDS[letters], phones] = weights / weights.sum()
    for share, groups in KIN.items():
        for group in groups.split("|"):
            kin = list(map(PHONES.index, group.split()))
            shares[:, kin] += share * (shares[:, kin].mean(axis=1, keepdims=True) - shares[:, kin])
    return shares
