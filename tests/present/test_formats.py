"""A user's names stay text in every format, and the page stands alone."""

import base64
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from widemargin import explain

NAMES = ["<b>", "$x_1", "[red]", "$a$ | *b* `c`", r"\input{x} 5% #1 &amp; ~^", "[l](www.a.b) {}"]
CLASSES = ["<script>", "{} $z"]


@pytest.fixture(scope="module")
def result():
    X = [(-1, 1), (2, 0), (3, 1), (-2, 3), (4, 4), (-3, 0)]
    y = [CLASSES[k] for k in (0, 1, 1, 0, 1, 0)]
    return explain(X, y, steps=True, line="x = 0", at=(1, 1), names=NAMES, columns=["<i>", "$^"])


@pytest.fixture(scope="module")
def page(result):
    return Parsed(result.html())


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.source, self.tags, self.texts, self.addresses = html, set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "href", "srcset")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_terminal_and_json_show_names_as_they_are(result):
    assert all(name in result.text() for name in NAMES + CLASSES)
    assert result.to_dict()["names"] == NAMES


def test_control_characters_are_spelled_out():
    text = explain([0, 1], [0, 1], names=["\x1b[31mA", "B\n\u202e"]).text()
    assert r"\x1b[31mA" in text
    assert r"B\n\u202e" in text
    assert "\x1b" not in text


def test_markdown_renders_names_as_they_are(result):
    rendered = Parsed(MarkdownIt().enable(["table", "strikethrough"]).render(result.markdown()))
    assert set(NAMES) <= set(rendered.texts)
    assert not rendered.tags & {"a", "b", "i", "code", "script"}
    assert r"\$x\_1" in result.markdown()


def test_latex_escapes_names(result):
    latex = result.latex()
    assert r"\input" not in latex
    for escaped in [r"\textless{}b\textgreater{}", r"\$x\_1", "{[}red{]}", r"5\% \#1 \&"]:
        assert escaped in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs a LaTeX engine")
def test_latex_compiles(result, tmp_path):
    (tmp_path / "answer.tex").write_text(result.latex(), encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=batchmode", "answer.tex"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0


def test_the_page_shows_names_as_they_are(page):
    assert set(NAMES) <= set(page.texts)
    assert not page.tags & {"a", "b", "i", "script"}


def test_the_page_has_the_same_prose_as_the_markdown(result, page):
    def letters(html):
        return re.sub(r"[\s:()]", "", "".join(Parsed(html).texts))

    body = page.source.rpartition("</style>")[2]
    from_page = letters(re.sub(r"<math.*?</math>|<figure.*?</figure>", "", body))
    prose = re.sub(r"\$\$[^$]*\$\$|(?<!\\)\$[^$]*\$", "", result.markdown())
    assert from_page == letters(MarkdownIt().enable("table").render(prose))


def test_the_page_is_typeset_and_loads_nothing(page):
    assert {"math", "mfrac", "msqrt"} <= page.tags
    assert all(address.startswith("data:") for address in page.addresses)
    assert not re.search(r"url\(|@import", page.source)
    figures = [a.partition(",")[2] for a in page.addresses if a.startswith("data:image/svg")]
    assert len(figures) == 2
    assert all(ElementTree.fromstring(base64.b64decode(f)).tag.endswith("svg") for f in figures)


def test_every_formula_on_the_page_was_understood(page):
    formulas = re.findall(r"<math.*?</math>", page.source)
    symbols = "".join("".join(ElementTree.fromstring(formula).itertext()) for formula in formulas)
    assert "α" in symbols
    assert not re.search(r"[\\{}⟮⟯√А-я]", symbols)


def test_a_notebook_gets_a_fragment_with_the_figure():
    fragment = Parsed(explain("0 | 1")._repr_html_())
    assert {"math", "table", "img"} <= fragment.tags
    assert "body" not in fragment.tags


def test_a_page_goes_on_without_a_figure_that_floats_cannot_hold():
    assert "beyond the range" in explain(["1e99", "2e99"], [0, 1], feature_map="x^5").html()
