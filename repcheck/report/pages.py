"""Filling in the templates. HTML escapes every value; Markdown needs the `md` filter."""

from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from repcheck.report import markdown, typeset


def data_uri(image: bytes) -> str:
    """An SVG or PNG as an image's `src`, so that a page is one file."""
    kind = "png" if image.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{b64encode(image).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("repcheck.report"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "data_uri": data_uri,
        "md": markdown.escape,
        "typeset": typeset.as_html,
        "typeset_md": typeset.as_markdown,
    }
    environment.globals["md_table"] = markdown.table
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
