"""Fills in the pages that are saved as files."""

from pathlib import Path
from typing import Any

import jinja2

PAGES = Path(__file__).with_name("pages")


def render(name: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(name).render(values)
