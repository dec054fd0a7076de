"""Every page is made from a template that escapes all that it is given."""

import jinja2

from etl.text import printable


def templates_of(package: str) -> jinja2.Environment:
    """Return an environment for the templates in a package's folder `assets`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=printable)
    return environment
