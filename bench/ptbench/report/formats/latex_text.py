"""Text that pdflatex sets as it was typed, with no package and in either of the usual font encodings."""

import functools
import re
import unicodedata

from tabulate import LATEX_ESCAPE_RULES

_GREEK = r"""
\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho \varsigma \sigma
\tau \upsilon \varphi \chi \psi \omega
A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P \Sigma \Sigma T \Upsilon \Phi X \Psi \Omega
"""
_LOWER_GREEK = "".join(map(chr, range(0x3B1, 0x3CA)))
_MATHEMATICS = {
    **{"±": "pm", "↑": "uparrow", "↓": "downarrow", "→": "to", "≤": "leq", "≥": "geq", "≈": "approx", "≠": "neq"},
    **{"∞": "infty", "√": "surd", "\N{MULTIPLICATION SIGN}": "times", "\N{MICRO SIGN}": "mu"},
}
_SPELLINGS = {
    **LATEX_ESCAPE_RULES,
    **{letter: f"${name}$" for letter, name in zip(_LOWER_GREEK + _LOWER_GREEK.upper(), _GREEK.split(), strict=True)},
    **{character: f"$\\{name}$" for character, name in _MATHEMATICS.items()},
    # A bracket or star is braced so that it cannot become part of the line break before it.
    **{"[": "{[}", "*": "{*}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{"$": r"$\$$", "\N{MINUS SIGN}": "$-$", "\N{FIGURE SPACE}": r"\hphantom{0}", "\N{NO-BREAK SPACE}": "~"},
    **{letter: letter for letter in "ßæÆœŒøØłŁ\N{LATIN SMALL LETTER DOTLESS I}"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327",
        "`'^~=u.\"rHvdcc",
        strict=True,
    )
)


@functools.cache
def escape(text: str) -> str:
    text = "".join(map(_spelling, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", text)  # or two of them would be joined into another sign


@functools.cache
def _spelling(character: str) -> str:
    if character in _SPELLINGS:
        return str(_SPELLINGS[character])
    if not character.isprintable():
        return " "
    if character.isascii() and character != '"':
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and marks and all(mark in _ACCENTS for mark in marks):
        return functools.reduce(lambda inner, mark: f"\\{_ACCENTS[mark]}{{{inner}}}", marks, letter)
    if any(character.encode(page, "ignore") for page in ("cp1252", "cp1250")):
        return rf"{{\fontencoding{{T1}}\selectfont {character}}}"
    # pdflatex has no such glyph and would stop, so it gets the character's number.
    return f"{{[}}U+{ord(character):04X}]"
