"""From a rewritten syntax tree to Python source."""

from io import StringIO
from typing import Any

from jinja2 import Environment, nodes
from jinja2.compiler import CodeGenerator, Frame

from hookline.language.templates.escaping import Escape


class Generator(CodeGenerator):
    """Jinja's generator, but it evaluates nothing while compiling, and places values through our escaping.

    With no `escape`, the template's one expression is yielded as the value that it is.
    """

    def __init__(self, environment: Environment, escape: Escape | None) -> None:
        self.python = StringIO()
        super().__init__(environment, None, None, self.python, optimized=False)
        self._escape = escape

    def _placing(self, frame: Frame) -> tuple[str, ...]:
        if self._escape is None:
            return ()
        if self._escape is Escape.HTML:
            return ("place_in_html",) if frame.eval_ctx.autoescape else ("to_text",)
        return ("place", "place_in_html") if frame.eval_ctx.autoescape else ("place",)

    def _output_child_to_const(self, node: nodes.Expr, frame: Frame, finalize: Any) -> str:
        if isinstance(node, nodes.TemplateData):
            return node.data
        raise nodes.Impossible

    def _output_child_pre(self, node: nodes.Expr, frame: Frame, finalize: Any) -> None:
        self.write("".join(f"{name}(" for name in self._placing(frame)))

    def _output_child_post(self, node: nodes.Expr, frame: Frame, finalize: Any) -> None:
        self.write(")" * len(self._placing(frame)))

    def visit_NSRef(self, node: nodes.NSRef, frame: Frame) -> None:
        """Jinja's own check misses `{% set data.key %}` blocks, and a name that the same `set` rebinds."""
        self.writeline(f"assignable({frame.symbols.ref(node.name)})[{node.attr!r}]")

    def visit_Call(self, node: nodes.Call, frame: Frame, forward_caller: bool = False) -> None:
        """After rewriting, every call is of a hook, which has at least one argument."""
        assert isinstance(node.node, nodes.EnvironmentAttribute)
        first, *rest = node.args
        self.write(f"{node.node.name}(")
        self.visit(first, frame)
        others = nodes.Call(node.node, rest, node.kwargs, node.dyn_args, node.dyn_kwargs)
        self.signature(others, frame, {"caller": "caller"} if forward_caller else None)
        self.write(")")
