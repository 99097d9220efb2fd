"""The languages that can be transcribed, by code and by name."""

import re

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

# Each code, then its three-letter forms (ISO 639-2), and the other codes that systems use for the language.
_SYNONYMS = """
af:afr am:amh ar:ara as:asm az:aze ba:bak be:bel bg:bul bn:ben bo:bod:tib br:bre bs:bos ca:cat cs:ces:cze
cy:cym:wel da:dan de:deu:ger el:ell:gre en:eng es:spa et:est eu:eus:baq fa:fas:per fi:fin fo:fao fr:fra:fre
gl:glg gu:guj ha:hau he:heb:iw hi:hin hr:hrv ht:hat hu:hun hy:hye:arm id:ind:in is:isl:ice it:ita ja:jpn
jw:jav:jv ka:kat:geo kk:kaz km:khm kn:kan ko:kor la:lat lb:ltz ln:lin lo:lao lt:lit lv:lav mg:mlg mi:mri:mao
mk:mkd:mac ml:mal mn:mon mr:mar ms:msa:may mt:mlt my:mya:bur ne:nep nl:nld:dut nn:nno no:nor:nob:nb oc:oci
pa:pan pl:pol ps:pus pt:por ro:ron:rum:mo ru:rus sa:san sd:snd si:sin sk:slk:slo sl:slv sn:sna so:som
sq:sqi:alb sr:srp su:sun sv:swe sw:swa ta:tam te:tel tg:tgk th:tha tk:tuk tl:tgl:fil tr:tur tt:tat uk:ukr
ur:urd uz:uzb vi:vie yi:yid:ji yo:yor zh:zho:chi:cmn
"""
_ALL_CODES = CODES | {code: group[:2] for group in _SYNONYMS.split() for code in group.split(":")}


def language_code(name: str) -> str | None:
    """Return our code for a name, an ISO 639 code or a locale: "German", "ger" or "de-AT" -> "de"."""
    first, *others = re.split(r"[-_.]", name.strip().lower())
    return "yue" if "yue" in others else _ALL_CODES.get(first)


def three_letter_code(name: str) -> str:
    """Return the ISO 639-2 code by which a container names a language: "de" -> "deu", or else "und"."""
    code = language_code(name) or "und"
    return next((group[3:6] for group in _SYNONYMS.split() if group[:2] == code), code)


def language_codes(names: str | None) -> list[str]:
    """Return the codes that a language option lists: "German, en-US" -> ["de", "en"]; none for "auto"."""
    wanted = [name.strip() for name in names.split(",")] if names else []
    codes = []
    for name in wanted:
        if code := language_code(name):
            codes.append(code)
        elif name.lower() not in ("auto", "und"):  # the latter is ISO's code for "undetermined"
            raise UsageError(f"unknown language {name!r}; give a code such as de or a name such as German")
    return list(dict.fromkeys(codes))
