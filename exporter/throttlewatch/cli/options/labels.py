"""The options that choose and group workloads by their labels."""

import click

from throttlewatch.cli.options.common import Parsed, combined
from throttlewatch.kube.model.labels import checked_key
from throttlewatch.kube.model.selectors import Selector, parse_selector


def _selector(text: str) -> Selector:
    """An empty one is most likely a variable that was not set, and must not choose all teams."""
    selector = parse_selector(text)
    if not selector.requirements:
        raise ValueError("it is empty; write it like team=shop")
    for each in selector.requirements:
        checked_key(each.key)
    return selector


label_options = combined(
    click.option(
        "-l",
        "--selector",
        type=Parsed("selector", _selector),
        help="Only workloads with these labels, such as team=shop. They must be in labels.allow.",
    ),
    click.option(
        "--group-by",
        type=Parsed("label", checked_key),
        help="Group by this label, such as team. It must be in labels.allow.",
    ),
)
