"""Reads from a syntax tree which names and files a template uses, and how."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from jinja2 import nodes

from hookline.language.templates.parsing import lone_expression

# What Jinja itself defines in loops, macros and blocks.
_IMPLIED_BY: dict[type[nodes.Node], tuple[str, ...]] = {
    nodes.For: ("loop",),
    nodes.Macro: ("caller", "varargs", "kwargs"),
    nodes.CallBlock: ("varargs", "kwargs"),
    nodes.Block: ("self", "super"),
    nodes.Extends: ("self",),
}
_KEPT_STEPS = 6


class Call(NamedTuple):
    arguments: tuple[str | None, ...]  # None for any but literal text


Step = str | Call | None  # a key, a call, or something that only running tells


class Role(Enum):
    """What is done with a value."""

    USED = auto()
    PLACED = auto()  # in the output, and so escaped for where that lands
    PLACED_IN_QUOTES = auto()
    TESTED = auto()  # for being true or null
    DEFAULTED = auto()  # tested for being missing, which null is not


class Access(NamedTuple):
    """One use of a name, with the keys and calls after it, such as `runData.get('a').content`."""

    name: str
    steps: tuple[Step, ...]
    role: Role
    line: int


class DateFormat(NamedTuple):
    """The literal arguments of a `date` filter."""

    format: str | None
    timezone: str | None
    line: int


class Usage(NamedTuple):
    accesses: Sequence[Access] = ()
    defined: frozenset[str] = frozenset()  # anywhere in it, whatever the scope
    dates: Sequence[DateFormat] = ()
    files: frozenset[str] = frozenset()  # that it needs, by literal name
    optional_files: frozenset[str] = frozenset()
    has_unknown_parent: bool = False  # it extends a file that only running tells


def usage_of(tree: nodes.Template, is_expression: bool) -> Usage:
    defined = Counter(_definitions(tree))
    aliases = {
        target.name: alias
        for assignment in tree.find_all(nodes.Assign)
        if isinstance(target := assignment.target, nodes.Name) and defined[target.name] == 1
        if (alias := _access(assignment.node, Role.USED))
    }
    reader = _Reader(aliases)
    if is_expression and (expression := lone_expression(tree)):
        reader.read(expression, Role.TESTED)
    else:
        reader.read(tree, Role.USED)
    files = list(_files(tree))
    return Usage(
        reader.accesses,
        frozenset(defined),
        [_date_format(node) for node in tree.find_all(nodes.Filter) if node.name == "date"],
        frozenset(name for name, is_needed in files if is_needed),
        frozenset(name for name, is_needed in files if not is_needed),
        any(_text(node.template) is None for node in tree.find_all(nodes.Extends)),
    )


class _Reader:
    def __init__(self, aliases: Mapping[str, Access]) -> None:
        self.accesses: list[Access] = []
        self._aliases = aliases
        self._in_quotes = False
        self._escapes = True

    def read(self, node: nodes.Node, role: Role) -> None:
        if access := _access(node, role):
            self.accesses.append(access)
            if alias := self._aliases.get(access.name):
                self.accesses.append(access._replace(name=alias.name, steps=alias.steps + access.steps))
        while isinstance(node, nodes.Getattr | nodes.Getitem | nodes.Call):
            for argument in node.iter_child_nodes(exclude=("node",)):
                self.read(argument, Role.USED)
            node, role = node.node, Role.USED
        if isinstance(node, nodes.TemplateData):
            self._in_quotes ^= node.data.replace('\\"', "").count('"') % 2 == 1
        escaped = self._escapes
        self._escapes &= not isinstance(node, nodes.ScopedEvalContextModifier)
        for child in node.iter_child_nodes():
            self.read(child, self._role_of(child, node, role))
        self._escapes = escaped

    def _role_of(self, child: nodes.Node, parent: nodes.Node, role: Role) -> Role:
        match parent:
            case nodes.Output() if self._escapes:
                return Role.PLACED_IN_QUOTES if self._in_quotes else Role.PLACED
            case nodes.If() | nodes.CondExpr() if child is parent.test:
                return Role.TESTED
            case nodes.Or() | nodes.And() if child is parent.left:
                return Role.TESTED
            case nodes.Not() | nodes.Test(name="none") | nodes.Filter(name="as_list"):
                return Role.TESTED
            case nodes.Filter(name="default" | "d") if child is parent.node:
                replaces_null = len(parent.args) + len(parent.kwargs) > 1
                return Role.TESTED if replaces_null else Role.DEFAULTED
            case nodes.Test(name="defined" | "undefined"):
                return Role.DEFAULTED
            case nodes.Or() | nodes.And() | nodes.CondExpr() | nodes.Filter(name="trim" | "required"):
                return role
        return Role.USED


def _access(node: nodes.Node, role: Role) -> Access | None:
    steps: list[Step] = []
    while isinstance(node, nodes.Getattr | nodes.Getitem | nodes.Call):
        steps.append(_step(node))
        node = node.node
    if isinstance(node, nodes.Name) and node.ctx == "load":
        return Access(node.name, tuple(reversed(steps))[:_KEPT_STEPS], role, node.lineno)
    return None


def _step(node: nodes.Getattr | nodes.Getitem | nodes.Call) -> Step:
    if isinstance(node, nodes.Getattr):
        return node.attr
    if isinstance(node, nodes.Getitem):
        return _text(node.arg)
    if node.dyn_args or node.dyn_kwargs:
        return None
    return Call(tuple(map(_text, [*node.args, *(keyword.value for keyword in node.kwargs)])))


def _text(node: nodes.Node | None) -> str | None:
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None


def _definitions(tree: nodes.Template) -> Iterator[str]:
    for node in tree.find_all(nodes.Node):
        yield from _IMPLIED_BY.get(type(node), ())
        match node:
            case nodes.Name(ctx="store" | "param") | nodes.Macro():
                yield node.name
            case nodes.Import():
                yield node.target
            case nodes.FromImport():
                yield from (name if isinstance(name, str) else name[1] for name in node.names)


def _date_format(node: nodes.Filter) -> DateFormat:
    given = dict(zip(("format", "timezone"), node.args, strict=False)) | {each.key: each.value for each in node.kwargs}
    return DateFormat(_text(given.get("format")), _text(given.get("timezone")), node.lineno)


def _files(tree: nodes.Template) -> Iterator[tuple[str, bool]]:
    """The files that the template names literally, each with whether it must exist."""
    for node in tree.find_all(nodes.Stmt):
        if isinstance(node, nodes.Include | nodes.Extends | nodes.Import | nodes.FromImport):
            is_optional = isinstance(node, nodes.Include) and node.ignore_missing
            if (name := _text(node.template)) is not None:
                yield name.removeprefix("/"), not is_optional
