"""The package's HTML templates, by their path within it. Whatever they are given is escaped."""

import jinja2


def templates() -> jinja2.Environment:
    """Make an environment, to which the caller may add filters of its own."""
    loader = jinja2.PackageLoader("polypath", ".")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
