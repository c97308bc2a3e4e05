"""The report's tables, methods and numbers for LaTeX. The tables need `booktabs`, and no more."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from typing import Any

from pylatexenc.latexencode import UnicodeToLatexEncoder

from lesion.report.blocks import Block
from lesion.results.study import Results
from lesion.results.wording import number, unit
from lesion.study.metrics import Metric
from lesion.study.model import RESERVED_PREFIX, Study

_OWN = {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", "\n": " ", "\r": " "}
_OWN |= {"\ue000": r"\texttt{", "\ue001": "}", "\u200b": r"\allowbreak{}"}
_ENCODER = UnicodeToLatexEncoder(
    unknown_char_warning=False, replacement_latex_protection="braces-all"
)
_FOREIGN = ("CYRILLIC", "CJK")  # pdflatex needs further packages for these
_DIGITS = "zero one two three four five six seven eight nine".split()
_SIGNS = {"-": " minus ", "−": " minus ", "%": " percent ", "+": " plus "}
# Of an article's text at \scriptsize: characters across, and lines down.
_CHARACTERS, _LINES, _LONGEST_WORD = 88, 50, 12


def latex(text: str) -> str:
    """Text that any engine sets. Where pdflatex has no glyph, it shows the code point."""

    def character(one: str) -> str:
        if one in _OWN:
            return _OWN[one]
        encoded = _ENCODER.unicode_to_latex(one)
        if encoded.isascii() and not unicodedata.name(one, "").startswith(_FOREIGN):
            return encoded
        return rf"\ifdefined\Umathchar {one}\else{{[}}U+{ord(one):04X}{{]}}\fi{{}}"

    return "".join(map(character, unicodedata.normalize("NFC", text)))


def tabular(table: Block) -> str:
    """As wide as the text. A table taller than a page is set as several."""
    cells = [table["header"], *table["rows"]]
    widths = _widths(cells)
    columns = "".join(rf"p{{\dimexpr {width:.3f}\linewidth-2\tabcolsep}}" for width in widths)
    header, *rows = (
        " & ".join(
            rf"\raggedright\hspace{{0pt}}{latex(_breakable(cell, w))}"
            for cell, w in zip(line, widths, strict=True)
        )
        + r" \tabularnewline"
        for line in cells
    )
    pieces, lines = [list[str]()], 0
    for row, line in zip(rows, table["rows"], strict=True):
        height = max(
            1 + int(1.3 * len(c) / (w * _CHARACTERS)) for c, w in zip(line, widths, strict=True)
        )
        if pieces[-1] and (lines := lines + height) > _LINES:
            pieces, lines = [*pieces, []], height
        pieces[-1].append(row)
    start = [rf"\noindent\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule"]
    body = (line for own in pieces for line in [*start, *own, r"\bottomrule", r"\end{tabular}\par"])
    return "\n".join([r"{\scriptsize\setlength{\tabcolsep}{2pt}%", *body, "}\n"])


def _widths(cells: list[list[str]]) -> list[float]:
    """Shares of the line: each column gets room for a word, and the rest goes by its length."""
    columns = list(zip(*cells, strict=True))
    whole = [2 + max(map(len, column)) for column in columns]
    if sum(whole) <= _CHARACTERS:
        return [size / _CHARACTERS - 0.001 for size in whole]
    least = [min(size, 2 + _LONGEST_WORD) for size in whole]
    wanted = [(size - room) ** 0.7 for size, room in zip(whole, least, strict=True)]
    spare = max(0, _CHARACTERS - sum(least)) / (sum(wanted) or 1)
    sizes = [room + spare * more for room, more in zip(least, wanted, strict=True)]
    return [size / sum(sizes) - 0.001 for size in sizes]


def _breakable(cell: str, width: float) -> str:
    """A word that may not fit its column can break anywhere."""

    def broken(word: re.Match[str]) -> str:
        size = sum(len("[U+0000]") if "Umathchar" in latex(one) else 1 for one in word[0])
        return word[0] if size < 0.8 * width * _CHARACTERS else "\u200b".join(word[0])

    return re.sub(r"\S+", broken, cell.replace("\u00a0", " "))


def paragraphs(texts: dict[str, str]) -> str:
    """Each under its name."""
    return "\n".join(f"\\paragraph{{{latex(k)}}} {latex(text)}\n" for k, text in texts.items())


def macros(studies: dict[str, tuple[Study, Results]]) -> str:
    r"""`\lesionSealGruControlSuccess`, and the same with `Interval` at the end. A claim has one
    with `Standing` too, which says whether it was registered."""
    lines: dict[str, str] = {}
    for title, (study, results) in studies.items():
        for words, row, metric in _estimates(study, results):
            names = _macro_names(" ".join([title, *words]))
            name = next(one for one in names if not {one, f"{one}Interval"} & lines.keys())
            value, low, high = (number(x, metric) for x in (row.estimate, row.low, row.high))
            lines[name] = latex(value + unit(metric))
            lines[f"{name}Interval"] = latex(f"[{low},\u00a0{high}]")
            if hasattr(row, "standing"):
                lines[f"{name}Standing"] = latex(row.standing)
    return "".join(f"\\newcommand{{\\{name}}}{{{text}}}\n" for name, text in lines.items())


def _estimates(study: Study, results: Results) -> Iterator[tuple[list[str], Any, Metric]]:
    """Each in the unit of its table."""
    for row in results.find().dropna(subset="estimate").itertuples():
        if not row.source.startswith(RESERVED_PREFIX):
            metric = results.metric(row.metric, row.source)
            yield [row.agent, row.source, row.level, row.metric], row, metric
    verdicts = results.verdicts()
    for row, variant in zip(verdicts.itertuples(), results.verdict_variants(), strict=True):
        if row.runs:
            yield [row.agent or variant, row.question], row, Metric("", unit="%" * row.in_points)
    for row in results.table("claims").dropna(subset="estimate").itertuples():
        claim = study.claims[row.claim]
        yield ["claim", row.claim], row, results.metric(claim.metric, claim.source)


def _macro_names(text: str) -> Iterator[str]:
    """The usual one; and for labels that only signs or other letters tell apart, with those."""
    yield _macro_name(text)
    signed = re.sub(r"(?<==)[-−+]|%", lambda sign: _SIGNS[sign[0]], text)
    spelled = "".join(
        c if c.isascii() else f" {unicodedata.name(c, '').split(' ')[-1]} " for c in signed
    )
    yield _macro_name(spelled)
    yield from (_macro_name(f"{spelled} {place}") for place in count(2))


def _macro_name(text: str) -> str:
    """TeX takes only ASCII letters in a name, so digits are spelled out."""
    text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    text = re.sub(r"(?<=\d)\.(?=\d)", " point ", text)
    text = re.sub(r"\d", lambda digit: f" {_DIGITS[int(digit[0])]} ", text)
    return "lesion" + "".join(word.capitalize() for word in re.findall("[A-Za-z]+", text))
