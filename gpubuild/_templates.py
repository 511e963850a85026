"""Rendering the Jinja templates."""

from __future__ import annotations

import functools
from pathlib import Path

import jinja2


@functools.cache
def _environment() -> jinja2.Environment:
    package = Path(__file__).parent
    environment = jinja2.Environment(
        # A wheel has the templates inside the package; a checkout has them beside it.
        loader=jinja2.FileSystemLoader([package / "templates", package.parent / "templates"]),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["python_string"] = ascii
    return environment


def render(template: str, /, **values: object) -> bytes:
    return _environment().get_template(f"{template}.j2").render(values).encode()
