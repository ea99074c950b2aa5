"""Evaluates a job's conditions and the branches of a `condition` action, and says why one is false."""

from functools import partial

from hookline.core.catalog.catalog import Catalog
from hookline.core.streams.scope import event_renderer
from hookline.language.criteria import Criteria, bind, mismatch, parse_criteria
from hookline.language.criteria.tree import Operator, comparisons
from hookline.language.templates import Renderer
from hookline.language.templates.warnings import OnWarning
from hookline.model.conditions import Test, WithCriteria
from hookline.model.events import Event
from hookline.model.job import Job
from hookline.model.limits import MIB, Limits
from hookline.sharing.cache import cached_by_text
from hookline.sharing.heavy import run_on

_parsed = cached_by_text(32 * MIB, size_of=lambda text: 500 + 20 * len(text))(parse_criteria)


async def bound_criteria(settings: WithCriteria, render: Renderer, path: str) -> Criteria:
    return await bind(_parsed(settings.criteria_text), render, path)


async def why_false(test: Test, path: str, render: Renderer, event: Event, catalog: Catalog) -> str | None:
    """Why the test is false, or None if it holds. Raises a HooklineError if it cannot be evaluated."""
    if test.expression is not None:
        holds = await render.is_true(f"{path}.expression", test.expression)
        return None if holds else f"{path}: the expression is false: {test.expression:.200}"
    if test.template is not None:
        holds = await render.matches(f"{path}.template", test.template)
        return None if holds else f"{path}: the template did not call setMatching(true)"
    criteria = await bound_criteria(test, render, f"{path}.criteria")
    subject = event.change.record if event.change else catalog.reveal(event.data, event.sealed)
    entity = catalog.entities.get(event.change.entity) if event.change else None
    date_fields = entity.date_fields if entity else frozenset()
    match = partial(mismatch, criteria, subject, is_record=event.change is not None, date_fields=date_fields)
    searches = any(each.operator is Operator.CONTAINS for each in comparisons(criteria))
    reason = await run_on(subject, match) if searches else match()
    return reason and f"{path}: {'the criteria do not hold' if event.sealed else reason}"


async def unmet_condition(
    limits: Limits, catalog: Catalog, job: Job, event: Event, on_warning: OnWarning
) -> str | None:
    if not job.conditions:
        return None
    render = event_renderer(limits, catalog, event).reporting_to(on_warning)
    for index, test in enumerate(job.conditions):
        if reason := await why_false(test, f"conditions.{index}", render, event, catalog):
            return catalog.masked(reason)
    return None
