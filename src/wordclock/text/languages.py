"""The languages that can be transcribed, by code and by name."""

from wordclock.errors import UsageError

_TABLE = """
af afrikaans, am amharic, ar arabic, as assamese, az azerbaijani, ba bashkir, be belarusian, bg bulgarian,
bn bengali, bo tibetan, br breton, bs bosnian, ca catalan/valencian, cs czech, cy welsh, da danish,
de german, el greek, en english, es spanish/castilian, et estonian, eu basque, fa persian, fi finnish,
fo faroese, fr french, gl galician, gu gujarati, ha hausa, haw hawaiian, he hebrew, hi hindi, hr croatian,
ht haitian creole/haitian, hu hungarian, hy armenian, id indonesian, is icelandic, it italian, ja japanese,
jw javanese, ka georgian, kk kazakh, km khmer, kn kannada, ko korean, la latin,
lb luxembourgish/letzeburgesch, ln lingala, lo lao, lt lithuanian, lv latvian, mg malagasy, mi maori,
mk macedonian, ml malayalam, mn mongolian, mr marathi, ms malay, mt maltese, my myanmar/burmese, ne nepali,
nl dutch/flemish, nn nynorsk, no norwegian, oc occitan, pa punjabi/panjabi, pl polish, ps pashto/pushto,
pt portuguese, ro romanian/moldavian/moldovan, ru russian, sa sanskrit, sd sindhi, si sinhala/sinhalese,
sk slovak, sl slovenian, sn shona, so somali, sq albanian, sr serbian, su sundanese, sv swedish, sw swahili,
ta tamil, te telugu, tg tajik, th thai, tk turkmen, tl tagalog, tr turkish, tt tatar, uk ukrainian, ur urdu,
uz uzbek, vi vietnamese, yi yiddish, yo yoruba, yue cantonese, zh chinese/mandarin
"""
_NAMES = {
    code: names.split("/") for code, names in (row.split(maxsplit=1) for row in _TABLE.strip().split(","))
}

LANGUAGES = {code: names[0] for code, names in _NAMES.items()}
CODES = {name: code for code, names in _NAMES.items() for name in (code, *names)}


def language_codes(names: str | None) -> list[str]:
    """Return the codes that a language option lists: "German, en" -> ["de", "en"]."""
    wanted = [name.strip().lower() for name in names.split(",")] if names else []
    for name in wanted:
        if name not in CODES:
            raise UsageError(f"unknown language {name!r}; give a code such as de or a name such as German")
    return list(dict.fromkeys(CODES[name] for name in wanted))
