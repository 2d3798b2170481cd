"""What the manual points to is there, and what users can call is in the manual."""

import inspect
import re
from urllib.parse import urlsplit

import pytest
from manual.pages import PACKAGE, PAGES, ROOT, inline, name_of, tokens

import widemargin

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def anchors(page):
    found = tokens(page)
    titles = (found[i + 1].content for i, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    links = [link.attrs["href"] for link in inline(page, "link_open")]
    links += [image.attrs["src"] for image in inline(page, "image")]
    links += re.findall(r'<img src="(.*?)"', page.read_text(encoding="utf-8"))
    for link in map(urlsplit, links):
        if not link.scheme:
            target = page.parent / link.path if link.path else page
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors(target), link.geturl()


@each_page
def test_the_paths_that_it_names_exist(page):
    """A path is from the repository's root or the package's. `file.py:name` names a definition."""
    folders = {path.name for top in (ROOT, PACKAGE) for path in top.iterdir() if path.is_dir()}
    for code in inline(page, "code_inline"):
        found = re.fullmatch(r"(([\w.]+)/[\w./-]*)(?::(\w+))?", code.content)
        if found and found[2] != "build" and (found[2] in folders or found[1].endswith(".py")):
            paths = [top / found[1] for top in (ROOT, PACKAGE) if (top / found[1]).exists()]
            assert paths, code.content
            if found[3]:
                definition = rf"^\s*(def |class )?{found[3]}\b ?[(:=]"
                assert re.search(definition, paths[0].read_text("utf-8"), re.M), code.content


def test_the_readme_lists_every_page():
    linked = {ROOT / link.attrs["href"] for link in inline(ROOT / "README.md", "link_open")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(widemargin.__all__)


@pytest.mark.parametrize("name", [name for name in widemargin.__all__ if "Error" not in name])
def test_a_docstring_describes_every_parameter(name):
    value = getattr(widemargin, name)
    entries = re.findall(r"^\**([\w, ]+?)(?: : .*)?$", inspect.getdoc(value), re.MULTILINE)
    assert set(inspect.signature(value).parameters) <= set(", ".join(entries).split(", "))
