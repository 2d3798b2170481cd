"""A document as a whole LaTeX file, which needs only packages that every distribution has."""

from collections.abc import Iterable, Sequence

from widemargin.exact.notation import LATEX_SYMBOLS, to_latex
from widemargin.present.explanation.formats import document as doc

PREAMBLE = r"""\documentclass{article}
\usepackage{iftex}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
\fi
\usepackage{amsmath,array,booktabs,longtable}
\usepackage[margin=2cm]{geometry}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\extrarowheight}{3pt}
\sloppy
\begin{document}"""

_ESCAPES = str.maketrans(
    {
        **{symbol: rf"\ensuremath{{{command}}}" for symbol, command in LATEX_SYMBOLS.items()},
        **{character: "\\" + character for character in "#$%&_{}"},
        # In braces, these cannot be read as an option of the command before, or as a ligature.
        **{character: f"{{{character}}}" for character in "[]*-`"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
    }
)


def write_latex(blocks: Iterable[doc.Block]) -> str:
    return "\n\n".join([PREAMBLE, *filter(None, map(_block, blocks)), r"\end{document}"]) + "\n"


def _block(block: doc.Block) -> str:
    match block:
        case doc.Heading(text, level):
            return rf"\{'sub' * (level - 1)}section*{{{_line((text,))}}}"
        case doc.Paragraph(line):
            return _line(line)
        case doc.Formulas(rows):
            # Inline formulas in display style, because LaTeX breaks only inline ones across lines.
            lines = (
                rf"$\displaystyle {to_latex(formula)}$"
                + (rf"\qquad {_line(remark)}" * bool(remark))
                for formula, remark in rows
            )
            return _environment("quote", ["\\raggedright", "\n\n".join(lines)])
        case doc.Facts(rows):
            return _environment("description", [rf"\item[{k}] {_line(v)}" for k, v in rows])
        case doc.Table(header, body, align):
            lines_of_table = [
                rf"{{{align}}}\toprule",
                _row(header) + r" \midrule",
                *map(_row, body),
                r"\bottomrule",
            ]
            return rf"{{\small{_environment('longtable', lines_of_table)}}}"
    return ""


def _environment(name: str, lines: Sequence[str]) -> str:
    return "\n".join([rf"\begin{{{name}}}", *lines, rf"\end{{{name}}}"])


def _row(cells: Sequence[doc.Line]) -> str:
    return " & ".join(map(_line, cells)) + r" \\"


def _line(line: doc.Line) -> str:
    return "".join(
        f"${to_latex(span.formula)}$" if isinstance(span, doc.Math) else span.translate(_ESCAPES)
        for span in line
    )
