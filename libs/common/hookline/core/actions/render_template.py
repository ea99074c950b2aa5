from typing import Literal, Self

from pydantic import Field, model_validator

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.model.fields import Template, TemplateFileName


class RenderTemplate(ActionType):
    """Leaves `content`."""

    type: Literal["render_template"]
    template: Template | None = Field(default=None, description="The text to render")
    template_file: TemplateFileName | None = Field(
        default=None, description="A saved template, in the place of `template`"
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("template", "template_file")
        return self

    async def run(self, context: ActionContext) -> Done:
        if self.template_file is not None:
            return Done.of(content=await context.render_file(self.template_file))
        return Done.of(content=await context.render.text("template", self.template or ""))
