"""Notices a file whose title says "in thousands" where the source's last one did not, or the reverse."""

import re

from etlcore.sources.files import causes
from etlcore.sources.files.source_file import SourceFile

_CURRENCY = "(?:eur|euro|usd|gbp|chf|sek|nok|dkk|pln|czk|huf|jpy|cny|inr|cad|aud)"
_SCALES = {
    "thousands": (
        r"\b(?:thousands|in thousand|tausend|tsd|milliers|migliaia|miles de|milhares|duizenden)\b|千[元円]"
        rf"|\b[kt]{_CURRENCY}\b|\b[kt][€$£]|(?:[€$£]|\b{_CURRENCY}) ?(?:k|thousand|000s?)\b"
        r"|(?<!\d)['’]000|(?<![\d.,])000['’]?s\b|(?:\bin|\bx) 1[.,' ]?000\b(?![.,]\d)"
    ),
    "millions": (
        r"\b(?:millions|in million|millionen|mio|milioni|millones|milhões|miljoenen)\b|百万"
        rf"|\bm{_CURRENCY}\b|\bm[€$£]|(?:[€$£]|\b{_CURRENCY}) ?(?:mn?|million)\b"
    ),
}


def check_scale(file: SourceFile) -> None:
    """Once the file has been read. This also notes its scale, for the next file."""
    if not any(field.type.is_number for field in file.structure):
        return
    said, own = "\n".join(file.captions).lower(), file.log.habits
    scale = next((name for name, words in _SCALES.items() if re.search(words, said)), "")
    known = next((each.scales for each in (*file.log.earlier_habits, own) if each.scales), [scale])
    if scale not in known:
        text = (
            f"Its titles and notes {_telling(scale)}, but those of an earlier file {_telling(known[0])}. "
            "Export it in the same unit as before, or convert its figures in a rule. "
            "If the figures belong together as they are, set the request green."
        )
        file.say(causes.SCALE_CHANGED, text)
    own.scales = sorted({*own.scales, scale})


def _telling(scale: str) -> str:
    return f"say that the figures are in {scale}" if scale else "name no thousands or millions"
