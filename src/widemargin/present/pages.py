"""Filling the HTML templates. A page needs no other file, and every value in it is escaped."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("widemargin.present"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def svg_address(drawing: bytes) -> str:
    """An address that holds its own data. A browser runs nothing in an SVG that is an image."""
    return "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()
