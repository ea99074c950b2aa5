"""Rewrites a syntax tree so that every access, call, loop and costly operator goes through a hook of ours."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

from jinja2 import Environment, nodes
from jinja2.visitor import NodeTransformer

from hookline.language.templates import access, operators
from hookline.language.templates.errors import SourceError
from hookline.language.templates.escaping import Escape
from hookline.language.templates.render import spend
from hookline.language.templates.strings import items_of
from hookline.model.numbers import WrittenNumber

_NODES_PER_STEP = 16
_BINARY: dict[type[nodes.Node], Callable[..., object]] = {
    nodes.Add: operators.add,
    nodes.FloorDiv: operators.floor_divide,
    nodes.Mod: operators.modulo,
    nodes.Mul: operators.multiply,
    nodes.Pow: operators.power,
}
_Repeatable = nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block | nodes.Template


def _weight(node: nodes.Node) -> float:
    return sum(1 for _ in node.find_all(nodes.Node)) / _NODES_PER_STEP


def _is_constant(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Const)


class Rewriter(NodeTransformer):
    def __init__(self, environment: Environment, escape: Escape) -> None:
        self._environment = environment
        self._escape = escape
        self.hooks: dict[str, Callable[..., object]] = {}
        """What the rewritten code expects among its globals."""

    def _hook(self, function: Callable[..., object], at: nodes.Node, *args: nodes.Node) -> nodes.Call:
        name = f"hook_{function.__name__}"
        self.hooks[name] = function
        return nodes.Call(nodes.EnvironmentAttribute(name), list(args), [], None, None, lineno=at.lineno)

    def begin_with(self, tree: nodes.Template, function: Callable[..., object], constant: object) -> None:
        tree.body.insert(0, nodes.ExprStmt(self._hook(function, tree, nodes.Const(constant)), lineno=tree.lineno))

    def generic_visit(self, node: nodes.Node, *args: object, **kwargs: object) -> nodes.Node:
        """Children first; then the node itself."""
        if isinstance(node, _Repeatable):
            return self._repeatable(node)
        if isinstance(node, nodes.Call):
            return self._call(node)
        super().generic_visit(node)
        return self._rewritten(node)

    def _rewritten(self, node: nodes.Node) -> nodes.Node:
        match node:
            case nodes.Const(value=WrittenNumber(digits=digits)):
                return self._hook(WrittenNumber, node, nodes.Const(digits))
            case nodes.Getattr():
                return self._hook(access.member, node, node.node, nodes.Const(node.attr))
            case nodes.Getitem(arg=nodes.Slice() as part):
                bounds = (bound or nodes.Const(None) for bound in (part.start, part.stop, part.step))
                return self._hook(operators.sliced, node, node.node, *bounds)
            case nodes.Getitem():
                return self._hook(access.member, node, node.node, node.arg)
            case nodes.BinExpr() if type(node) in _BINARY:
                return self._hook(_BINARY[type(node)], node, node.left, node.right)
            case nodes.Concat():
                html = self._escape is Escape.HTML
                return self._hook(operators.concatenate_html if html else operators.concatenate, node, *node.nodes)
            case nodes.Compare():
                return self._compare(node)
            case nodes.Pair() if not _is_constant(node.key):
                node.key = self._hook(operators.weighed, node, node.key)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load") if not all(map(_is_constant, node.items)):
                return self._hook(operators.weighed, node, node)
            case nodes.Filter():
                self._require("filter", node, self._environment.filters)
            case nodes.Test():
                self._require("test", node, self._environment.tests)
            case nodes.FilterBlock() if self._escape is Escape.URL:
                raise SourceError("a filter block would undo the escaping of a URL; filter each value", node.lineno)
            case nodes.FilterBlock() if self._escape is Escape.JSON and node.filter.find(nodes.Name):
                raise SourceError("a filter block would put its arguments into the JSON unescaped", node.lineno)
            case nodes.EvalContextModifier() if not all(_is_constant(option.value) for option in node.options):
                raise SourceError("autoescape takes true or false", node.lineno)
        return node

    def _repeatable(self, node: _Repeatable) -> _Repeatable:
        """Makes a body that can run many times charge the budget on each run, in proportion to its length."""
        steps = _weight(node)
        super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = self._hook(operators.iterable, node, node.iter)
            if node.test is not None:
                paying = self._hook(spend, node, nodes.Const(max(_weight(node.test), 1)))
                node.test = nodes.Or(paying, node.test, lineno=node.lineno)
            steps = max(steps, 1)
        if steps >= 1:
            node.body.insert(0, nodes.ExprStmt(self._hook(spend, node, nodes.Const(steps)), lineno=node.lineno))
        return node

    def _call(self, node: nodes.Call) -> nodes.Call:
        callee = node.node
        if isinstance(callee, nodes.Getattr):
            node.node = callee.node
            super().generic_visit(node)
            call = self._hook(access.call_method, node, node.node, nodes.Const(callee.attr), *node.args)
        else:
            super().generic_visit(node)
            call = self._hook(access.call, node, node.node, *node.args)
        self._pay_for_spreading(node)
        call.kwargs, call.dyn_args, call.dyn_kwargs = node.kwargs, node.dyn_args, node.dyn_kwargs
        return call

    def _pay_for_spreading(self, node: nodes.Call | nodes.Filter | nodes.Test) -> None:
        if node.dyn_args is not None:
            node.dyn_args = self._hook(items_of, node, node.dyn_args)
        if node.dyn_kwargs is not None:
            node.dyn_kwargs = self._hook(operators.weighed, node, node.dyn_kwargs)

    def _compare(self, node: nodes.Compare) -> nodes.Expr:
        match node.ops:
            case [nodes.Operand(op="in" | "notin") as operand]:
                found = self._hook(operators.is_in, node, node.expr, operand.expr)
                return found if operand.op == "in" else nodes.Not(found, lineno=node.lineno)
            case [operand] if _is_constant(operand.expr) or _is_constant(node.expr):
                return node
        node.expr = self._hook(operators.weighed, node, node.expr)
        for operand in node.ops:
            operand.expr = self._hook(operators.weighed, node, operand.expr)
        return node

    def _require(self, kind: str, node: nodes.Filter | nodes.Test, known: Iterable[str]) -> None:
        names = list(known)
        if node.name not in names:
            nearest = "".join(f"; did you mean {name!r}?" for name in get_close_matches(node.name[:60], names, 1))
            raise SourceError(f"there is no {kind} named {node.name[:60]!r}{nearest}", node.lineno)
        self._pay_for_spreading(node)
