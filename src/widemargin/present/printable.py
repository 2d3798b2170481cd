"""Keeping a user's text from acting on a terminal or a table."""

import unicodedata


def printable(text: str) -> str:
    """Spell out what would move a terminal's cursor, break a row, or reverse the text's order."""

    def acts(character: str) -> bool:
        reorders = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
        return reorders or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")

    if text.isprintable():
        return text
    return "".join(c.encode("unicode_escape").decode() if acts(c) else c for c in text)
