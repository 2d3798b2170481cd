"""What the site adds to the Markdown: a menu, a page for each public name, and formulas."""

import inspect
import re
import shutil
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util.logging import get_node_location

import widemargin

REFERENCE = "docs/api"
# scikit-learn's plumbing, which its own manual describes.
_NOT_SHOWN = re.compile(r"set_\w+_request|get_metadata_routing")


def _contents(pages, caption=""):
    lines = ["```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```"]
    return "\n\n" + "\n".join(line for line in lines if line != ":caption: ")


def _page_of(name):
    """Some file systems would take `audit` and `Audit` for one file."""
    return f"{'functions' if name.islower() else 'classes'}/{name}.rst"


def add_menus(app, name, source):
    """The README's tables of pages are the menu, and api.md's tables of names are its own."""
    if name == "README":
        section = source[0].split("\n## Documentation\n")[1].split("\n## ")[0]
        for row in re.findall(r"^\| (\w[^|]*) \|(.*\]\(.*)$", section, re.MULTILINE):
            source[0] += _contents(re.findall(r"\]\(([\w/-]+)\.md\)", row[1]), row[0])
    elif name == REFERENCE:
        row = re.compile(r"^\| `(\w+)` \|", re.MULTILINE)
        pages = {public: f"api/{_page_of(public)}" for public in row.findall(source[0])}
        source[0] = row.sub(lambda found: f"| [`{found[1]}`]({pages[found[1]]}) |", source[0])
        source[0] += _contents(pages.values())


def write_reference(app):
    folder = Path(app.srcdir, REFERENCE)
    shutil.rmtree(folder, ignore_errors=True)
    for name in widemargin.__all__:
        value = getattr(widemargin, name)
        if inspect.isfunction(value):
            entry = f".. autofunction:: widemargin.{name}"
        elif issubclass(value, Exception):
            entry = f".. autoexception:: widemargin.{name}\n   :show-inheritance:"
        else:
            entry = f".. autoclass:: widemargin.{name}\n   :members:\n   :inherited-members:"
        page = folder / _page_of(name)
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(f"{name}\n{'=' * len(name)}\n\n{entry}\n", encoding="utf-8")


def skip_plumbing(app, what, name, value, skip, options):
    return True if _NOT_SHOWN.fullmatch(name) else None


def unlink_sklearn(app, environment, node, text):
    """An inherited docstring may link to scikit-learn's manual, which is not part of this one."""
    return text if "docstring of sklearn." in (get_node_location(node) or "") else None


def _formula(display):
    """Browsers draw MathML themselves, so the site needs no script or font from elsewhere."""
    around = '<div class="formula">{}</div>' if display == "block" else "{}"

    def visit(writer, node):
        writer.body.append(around.format(convert(node.astext(), display=display)))
        raise nodes.SkipNode

    return visit, None


def write_front_page(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.add_html_math_renderer("mathml", _formula("inline"), _formula("block"))
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_menus)
    app.connect("autodoc-skip-member", skip_plumbing)
    app.connect("missing-reference", unlink_sklearn)
    app.connect("build-finished", write_front_page)
