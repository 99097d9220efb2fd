"""A Word document. Names, times and headings have styles, so that each can be restyled in one place."""

import io
import re
import zipfile
from html import escape

from wordclock.formats.paragraphs import Paragraph, paragraphs
from wordclock.formats.render_input import RenderInput
from wordclock.text.unicode_scripts import RIGHT_TO_LEFT, is_mostly, uses

SCHEMAS = "http://schemas.openxmlformats.org"
NAMESPACE = f'xmlns:w="{SCHEMAS}/wordprocessingml/2006/main"'
WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"
CONTENT_TYPES = f"""<Types xmlns="{SCHEMAS}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/word/document.xml" ContentType="{WORD_TYPE}.document.main+xml"/>
<Override PartName="/word/styles.xml" ContentType="{WORD_TYPE}.styles+xml"/>
<Override PartName="/word/settings.xml" ContentType="{WORD_TYPE}.settings+xml"/>
</Types>"""
# Without this, Word opens the file in its compatibility mode.
SETTINGS = f"""<w:settings {NAMESPACE}><w:compat>
<w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/>
</w:compat></w:settings>"""
# Sizes are in half points, and spacing in twentieths of a point.
STYLES = f"""<w:styles {NAMESPACE}><w:docDefaults>
<w:rPrDefault><w:rPr><w:rFonts w:ascii="Calibri" w:hAnsi="Calibri" w:cs="Arial"/>
<w:sz w:val="22"/><w:szCs w:val="22"/></w:rPr></w:rPrDefault>
<w:pPrDefault><w:pPr><w:widowControl/><w:spacing w:after="160" w:line="276" w:lineRule="auto"/></w:pPr>
</w:pPrDefault></w:docDefaults>
<w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/><w:qFormat/></w:style>
<w:style w:type="paragraph" w:styleId="Heading1"><w:name w:val="heading 1"/><w:basedOn w:val="Normal"/>
<w:next w:val="Normal"/><w:qFormat/>
<w:pPr><w:keepNext/><w:spacing w:before="320"/><w:outlineLvl w:val="0"/></w:pPr>
<w:rPr><w:b/><w:bCs/><w:sz w:val="30"/><w:szCs w:val="30"/></w:rPr></w:style>
<w:style w:type="character" w:customStyle="1" w:styleId="Speaker"><w:name w:val="Speaker"/><w:qFormat/>
<w:rPr><w:b/><w:bCs/></w:rPr></w:style>
<w:style w:type="character" w:customStyle="1" w:styleId="Timestamp"><w:name w:val="Timestamp"/><w:qFormat/>
<w:rPr><w:color w:val="666666"/></w:rPr></w:style>
</w:styles>"""
LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(?:-[A-Za-z0-9]+)*")
# Word takes a run's direction from its properties, so a word or phrase that runs the other way needs its own.
LEFT_TO_RIGHT_PHRASE = re.compile(rf"([^\W\d_{RIGHT_TO_LEFT}](?:[^{RIGHT_TO_LEFT}]*[^\W{RIGHT_TO_LEFT}])?)")
RIGHT_TO_LEFT_PHRASE = re.compile(rf"([{RIGHT_TO_LEFT}](?:[\W\d]*[{RIGHT_TO_LEFT}])*)")


def render(request: RenderInput) -> bytes:
    body = "\n".join(map(_paragraph, paragraphs(request.transcript, request.options))) or "<w:p/>"
    parts = {
        "[Content_Types].xml": CONTENT_TYPES,
        "_rels/.rels": _relationships(officeDocument="word/document.xml"),
        "word/document.xml": f"<w:document {NAMESPACE}><w:body>{body}<w:sectPr/></w:body></w:document>",
        "word/_rels/document.xml.rels": _relationships(styles="styles.xml", settings="settings.xml"),
        "word/styles.xml": STYLES,
        "word/settings.xml": SETTINGS,
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, xml in parts.items():
            document = f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n{xml}'
            # A ZipInfo has a fixed date, so the same transcript gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), document.encode(errors="replace"), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _relationships(**targets: str) -> str:
    types = f"{SCHEMAS}/officeDocument/2006/relationships"
    entries = "".join(
        f'<Relationship Id="rId{number}" Type="{types}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{entries}</Relationships>'


def _paragraph(paragraph: Paragraph) -> str:
    is_rtl = is_mostly(RIGHT_TO_LEFT, paragraph.text)
    styled = [
        (paragraph.stamp and f"{paragraph.stamp} ", "Timestamp"),
        (paragraph.label and f"{paragraph.label} ", "Speaker"),
        (paragraph.text, ""),
    ]
    runs = [
        _run(part, style, paragraph.language, is_part_rtl)
        for text, style in styled
        for part, is_part_rtl in _by_direction(text, is_rtl)
    ]
    properties = '<w:pStyle w:val="Heading1"/>' * paragraph.is_heading + "<w:bidi/>" * is_rtl
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(runs)}</w:p>"


def _by_direction(text: str, is_rtl: bool) -> list[tuple[str, bool]]:
    """Cut a paragraph's text into parts, each with whether it runs from right to left."""
    other = LEFT_TO_RIGHT_PHRASE if is_rtl else RIGHT_TO_LEFT_PHRASE
    parts = other.split(text) if is_rtl or uses(RIGHT_TO_LEFT, text) else [text]
    return [(part, is_rtl != bool(place % 2)) for place, part in enumerate(parts) if part]


def _run(text: str, style: str, language: str, is_rtl: bool) -> str:
    properties = f'<w:rStyle w:val="{style}"/>' * bool(style) + "<w:rtl/>" * is_rtl
    if LANGUAGE_TAG.fullmatch(language):
        kind = "bidi" if is_rtl else "eastAsia" if language[:2] in ("zh", "ja", "ko") else "val"
        properties += f'<w:lang w:{kind}="{language}"/>'
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escape(text, False)}</w:t></w:r>'
