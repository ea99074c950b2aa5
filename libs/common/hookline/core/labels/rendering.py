"""Renders a job's labels for an event."""

from typing import NamedTuple

from hookline.core.catalog.catalog import Catalog
from hookline.core.streams.scope import event_renderer
from hookline.language.templates import TemplateError
from hookline.model.events import Event
from hookline.model.job import Job
from hookline.model.labels import LONGEST_LABEL, Labels
from hookline.model.limits import Limits


class RenderedLabels(NamedTuple):
    labels: Labels
    left_out: list[str]  # why, for each that is not simply empty

    def after_those_of(self, event: Event) -> Labels:
        """With the labels that the batch which caused the event passes on."""
        return event.caller.labels | self.labels if event.caller else self.labels


NO_LABELS = RenderedLabels({}, [])


async def render_labels(limits: Limits, catalog: Catalog, job: Job, event: Event) -> RenderedLabels:
    """A faulty label is left out, since it must not keep the job from running."""
    if not job.labels:
        return NO_LABELS
    render, rendered = event_renderer(limits, catalog, event), RenderedLabels({}, [])
    for name, template in job.labels.items():
        setting = f"labels.{name}"
        try:
            text, is_secret = await render.text(setting, template)
        except TemplateError as error:
            rendered.left_out.append(f"{error}; the label is left out")
            continue
        if is_secret:
            rendered.left_out.append(f"{setting} is left out, as it read a secret")
        elif len(value := text.strip()) > LONGEST_LABEL:
            rendered.left_out.append(f"{setting} is left out, as it is over {LONGEST_LABEL} characters")
        elif value:
            rendered.labels[name] = value
    return rendered
