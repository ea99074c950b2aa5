"""Tells what happens in an example, or keeps quiet."""

import httpx2

from hookline.model.values import Json, JsonObject
from hookline_cli.client import Client
from hookline_cli.demo.script import Example, Step
from hookline_cli.display.batches import NARROWEST_VALUE, show_batch, show_unmatched
from hookline_cli.display.formatting import as_text, shortened
from hookline_cli.display.terminal import Styled, bold, dim, say
from hookline_cli.following import with_elements


class Narrator:
    def __init__(self, client: Client, *, is_quiet: bool) -> None:
        self._client = client
        self._is_quiet = is_quiet

    def example(self, example: Example) -> None:
        if not self._is_quiet:
            say()
            say(dim("━━ "), bold(example.script.title), dim(f" ━━ examples/{example.folder.name}"))

    def step(self, step: Step, response: httpx2.Response) -> None:
        if not self._is_quiet:
            say()
            say(Styled(f"→ {step.say}", "cyan"))
            say(dim(f"  {response.request.method} {response.url.path} answered {response.status_code}"))

    def event(self, event: JsonObject) -> None:
        if not self._is_quiet:
            show_unmatched(event)

    def batch(self, batch: JsonObject) -> None:
        if not self._is_quiet:
            show_batch(with_elements(self._client, batch, failed_only=False))

    def finding(self, where: str, value: Json) -> None:
        if not self._is_quiet:
            say(dim(f"  {where}  "), shortened(as_text(value), 2 * NARROWEST_VALUE))
