"""Which of a file's audio tracks to transcribe."""

import logging
from collections.abc import Sequence

from av.audio.stream import AudioStream
from av.stream import Disposition

from wordclock.errors import InputError

log = logging.getLogger("wordclock")

# Files tag a track with three letters, in one of two spellings (ISO 639-2); people know two (ISO 639-1).
_CODES = """af:afr am:amh ar:ara as:asm az:aze ba:bak be:bel bg:bul bn:ben bo:bod:tib br:bre bs:bos ca:cat
cs:ces:cze cy:cym:wel da:dan de:deu:ger el:ell:gre en:eng es:spa et:est eu:eus:baq fa:fas:per fi:fin fo:fao
fr:fra:fre gl:glg gu:guj ha:hau he:heb hi:hin hr:hrv ht:hat hu:hun hy:hye:arm id:ind is:isl:ice it:ita ja:jpn
jv:jav:jw ka:kat:geo kk:kaz km:khm kn:kan ko:kor la:lat lb:ltz ln:lin lo:lao lt:lit lv:lav mg:mlg mi:mri:mao
mk:mkd:mac ml:mal mn:mon mr:mar ms:msa:may mt:mlt my:mya:bur ne:nep nl:nld:dut nn:nno no:nor:nob:nb oc:oci
pa:pan pl:pol ps:pus pt:por ro:ron:rum ru:rus sa:san sd:snd si:sin sk:slk:slo sl:slv sn:sna so:som sq:sqi:alb
sr:srp su:sun sv:swe sw:swa ta:tam te:tel tg:tgk th:tha tk:tuk tl:tgl:fil tr:tur tt:tat uk:ukr ur:urd uz:uzb
vi:vie yi:yid yo:yor zh:zho:chi"""
_SHORT_CODES = {code: group[:2] for group in _CODES.split() for code in group.split(":")}


def chosen_track(name: str, tracks: Sequence[AudioStream], wanted: str | None) -> AudioStream:
    """Return the track with the wanted number or language; among several, a player's default."""
    labels = {track.index: _label(number, track) for number, track in enumerate(tracks, 1)}
    fitting = [track for number, track in enumerate(tracks, 1) if _fits(number, track, wanted)]
    if not fitting:
        raise InputError(f"{name}: it has no audio track {wanted}, only {', '.join(labels.values())}")
    track = max(fitting, key=lambda t: (t.codec_context is not None, Disposition.default in t.disposition))
    if track.codec_context is None:
        raise InputError(f"{name}: there is no decoder for audio track {labels[track.index]}")
    if len(fitting) > 1:
        others = ", ".join(label for index, label in labels.items() if index != track.index)
        log.info("%s: using audio track %s; --track can pick %s", name, labels[track.index], others)
    return track


def _label(number: int, track: AudioStream) -> str:
    details = [text for text in (track.language, track.metadata.get("title")) if text and text != "und"]
    return f"{number} ({', '.join(details)})" if details else str(number)


def _fits(number: int, track: AudioStream, wanted: str | None) -> bool:
    return wanted is None or _short(wanted) in (str(number), _short(track.language or "und"))


def _short(language: str) -> str:
    code = language.lower().split("-")[0]
    return _SHORT_CODES.get(code, code)
