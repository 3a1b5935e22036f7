"""Reads the keys of a config. It checks nothing: the program does that."""

from __future__ import annotations

import codecs
import re

SECTION = re.compile(r"\[\s*(.*?)\s*\]")
PAIR = re.compile(r"([\w.]+)\s*[=:](.*)")
QUOTED = re.compile(r"""\s*(["'])((?:(?!\1).|\1\1)*)\1""")


def decode(content: bytes) -> str:
    """Bytes that are not UTF-8 survive, since a path may hold them."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    return content.decode(errors="surrogateescape")


def _value(text: str) -> str:
    quoted = QUOTED.match(text)
    if quoted:
        return quoted[2].replace(2 * quoted[1], quoted[1])
    return re.split(r"\s[#;]", text)[0].strip()


def parse(text: str) -> dict[str, str]:
    """From "section.key" to the value, in the order of the file."""
    settings, section = {}, ""
    for line in re.split(r"[\r\n]", text.lstrip("\ufeff")):
        if heading := SECTION.match(line.strip()):
            section = heading[1]
        elif pair := PAIR.match(line.strip()):
            key = pair[1] if "." in pair[1] else f"{section}.{pair[1]}"
            settings[key.lower()] = _value(pair[2])
    return settings
