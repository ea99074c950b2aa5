"""The manual's table from Smarty and Twig is true."""

import json
import re

import pytest

from hookline.core.streams.scope import EventView
from hookline.language.templates import Escape, inspect_template
from hookline.model.events import Event
from tests.support.checkout import CHECKOUT

PAGE = (CHECKOUT / "docs/reference/smarty-and-twig.md").read_text()
ROWS = [
    [cell.strip().strip("`").replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
    for line in PAGE.splitlines()
    if line.startswith("| ") and not line.startswith("| Smarty")
]


def quoted_after(words):
    return re.search(f"{words}[^`]*`+(?:json)?([^`]+)`", PAGE)[1]


@pytest.mark.parametrize(("jinja", "gives"), [row[2:] for row in ROWS])
async def test_the_jinja_column_gives_the_last(renderer, jinja, gives):
    event = Event("acme", "event", "order.placed", 0, "", data=json.loads(quoted_after("on this data")))
    render = renderer({"sign.html": quoted_after("`sign.html` holds")}, event=EventView(event, Unsealed()))
    source = quoted_after("examples begin with") + jinja
    assert (await render.text("body", source, Escape.HTML)).value == gives
    assert inspect_template(source).fault is None


async def test_smarty_is_sent_as_written_with_a_warning(renderer):
    assert (await renderer().text("body", "Hello {$name}")).value == "Hello {$name}"
    assert "left as it is written" in inspect_template("Hello {$name}").fault


class Unsealed:
    """All of a catalog that an event without secrets needs."""

    def reveal(self, shown, sealed):
        return shown
