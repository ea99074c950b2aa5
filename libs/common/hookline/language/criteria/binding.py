"""Renders the operands of criteria."""

from hookline.language.criteria.parsing import fitted_operand
from hookline.language.criteria.tree import MEMBERSHIPS, Comparison, Criteria, CriteriaError, Not
from hookline.language.templates import Renderer
from hookline.model.values import Json


async def bind(criteria: Criteria, renderer: Renderer, setting: str) -> Criteria:
    """Raises `TemplateError` for a template that fails, and `CriteriaError` for an operand that does not fit."""
    if not criteria.templated:
        return criteria
    if isinstance(criteria, Comparison):
        return await _bind_comparison(criteria, renderer, f"{setting}.{criteria.field}")
    if isinstance(criteria, Not):
        return Not(await bind(criteria.part, renderer, setting))
    return type(criteria)(tuple([await bind(part, renderer, setting) for part in criteria.parts]))


async def _bind_comparison(written: Comparison, renderer: Renderer, setting: str) -> Comparison:
    operand, secret = await renderer.field(setting, written.operand)
    if operand is None or (written.operator in MEMBERSHIPS and _gained_null(written.operand, operand)):
        raise CriteriaError(
            f"{setting}: the operand rendered as missing or null; to find where the field is absent, use exists: false"
        )
    return Comparison(
        written.field, written.operator, fitted_operand(setting, written.operator, operand), False, secret
    )


def _gained_null(written: Json, rendered: Json) -> bool:
    """Whether rendering added a null. It would match all that lack the field, so only the definition may write one."""
    return isinstance(rendered, list) and rendered.count(None) > (
        written.count(None) if isinstance(written, list) else 0
    )
