"""From a file's bytes to UTF-8."""

import re
from itertools import islice

import charset_normalizer

from fmrec.errors import FmrecError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that need no --encoding
_ANY_TEXT = 1e9  # a threshold at which charset_normalizer rejects no text for looking odd

# Nearly any bytes are valid Windows-1252, so it is believed only if they spell Western words.
_BLOCK_CHARACTERS = 1 << 16
_SAMPLE_BLOCKS = 8
_MOST_ODD_WORDS = 0.25  # as a share of the distinct words that are not ASCII
# These patterns are slow to compile and seldom needed, so that waits for their first use.
_WORD = r"[A-Za-z\x80-\x9f\xa1-\uffff]+[\[\\^`{}~]?"  # Those marks may end a character.
_ACCENT = "[À-ÖØ-öø-ÿŠŒŽšœžµ]"
# Accents stand alone, but for a few pairs. Other scripts come out as runs of accents and symbols.
_ACCENTS = f"(?:(?i:ç[ãõ]|éé|ää|öö|[äöü]ß|ñ[áéíóú]|[áíóú][ñð])|{_ACCENT})(?!{_ACCENT})"
_LETTERS = f"(?:[A-Za-z]|(?<![a-z](?=[À-ÞŠŒŽ])){_ACCENTS})+"
_WESTERN_WORD = (
    rf"(?=.*[A-Za-z])(?:[“‘„«¿¡°](?=\w\w))?{_LETTERS}(?:[’´–—]{_LETTERS})*[”“’»®™©°…²³ºª€]?"
    r"|[àèéÀÈÉß€£¥©®™°º§·×½¼¾–—…•«»“”’]|°[CF]|“[€£¥©®]+”"
)


def to_utf8(name: str, raw: bytes, encoding: str | None) -> bytes:
    """The text of the file `name` as UTF-8, with no byte order mark.

    One `encoding` is given for all of a run's tables, so it yields to what is plainly Unicode.
    """
    if raw.isascii():
        return _decoded(name, raw, encoding) if encoding else raw
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=_ANY_TEXT, preemptive_behaviour=False
    )
    # Its own ranking can take UTF-8 for Windows-1252. Text is all but never valid UTF-8 by chance.
    for match in matches:
        is_unicode = match.bom or "utf_8" in match.could_be_from_charset
        if is_unicode and not (encoding and "\0" in str(match)):
            return str(match).encode()
    if encoding:
        return _decoded(name, raw, encoding)
    if not matches or not _is_western(str(matches[0])):
        raise FmrecError(
            f"{name} is not UTF-8, UTF-16 or plainly Western text: name its --encoding, "
            "such as gbk, big5, cp932 (Shift-JIS), euc-kr, cp1251, koi8-r or cp1252"
        )
    return str(matches[0]).encode()


def _decoded(name: str, raw: bytes, encoding: str) -> bytes:
    try:
        return raw.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError) as error:
        raise FmrecError(f"{name} cannot be read with --encoding {encoding}: {error}") from error


def _is_western(text: str) -> bool:
    starts = range(0, len(text), _BLOCK_CHARACTERS)
    blocks = (text[start : start + _BLOCK_CHARACTERS] for start in starts)
    sample = "".join(islice((block for block in blocks if not block.isascii()), _SAMPLE_BLOCKS))
    words = {word for word in re.findall(_WORD, sample) if not word.isascii()}
    odd = [word for word in words if not re.fullmatch(_WESTERN_WORD, word)]
    if len(odd) < len(words):  # A lone letter may be Cyrillic, but not among Western words.
        odd = [word for word in odd if not re.fullmatch(_ACCENT, word)]
    return len(odd) <= _MOST_ODD_WORDS * len(words)
