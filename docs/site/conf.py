"""Sphinx's settings for `python run.py docs`.

The sources are the repository's own Markdown, so a link that works on GitHub works here too.
"""

import sys
from pathlib import Path

import widemargin

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "widemargin"
release = widemargin.__version__
root_doc = "README"
include_patterns = ["*.md", "docs/**"]
exclude_patterns = [".*", "build", "src"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "manual"]

myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 4
html_math_renderer = "mathml"
# Only dashes are typeset, since a straight quote may be part of a value.
smartquotes_action = "D"

default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
# Without this, a name such as classes_ loses its last character.
strip_signature_backslash = True
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_use_index = False
