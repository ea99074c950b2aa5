"""Builds documents from tokens, remembering the line of every value."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hookline.language.documents.tokens import QUOTE_TEMPLATES, Mark, Token, UnreadableError, plain_value
from hookline.model.definition import is_own_key
from hookline.model.limits import Limits
from hookline.model.slicing import give_way
from hookline.model.values import Json

TEMPLATE_LINE = re.compile(r"line ([0-9]+): ")


class Node(NamedTuple):
    value: Json
    line: int
    children: Mapping[str, "Node"] = {}
    size: int = 1  # no more than its bytes as JSON, with every alias expanded
    depth: int = 0
    block_line: int | None = None  # for the text of a `|` block, the line on which it starts

    def line_of(self, path: str, message: str = "") -> int:
        """The line of the value at a dotted path, or of its nearest parent. A key may hold dots itself.

        If the value is a `|` block and the message about it starts with "line 3:", it is the block's third line.
        """
        if self.block_line and (inner := TEMPLATE_LINE.match(message)):
            return self.block_line + min(int(inner[1]) - 1, self.value.rstrip("\n").count("\n"))
        keys = [key for key in self.children if f"{path}.".startswith(f"{key}.")]
        if not keys:
            return self.line
        key = max(keys, key=len)
        return self.children[key].line_of(path[len(key) + 1 :], message)


def build_roots(tokens: Iterable[Token], limits: Limits) -> Iterator[Node]:
    """A node for each document that is not empty. A list at the top is a list of documents."""
    builder = _Builder(iter(tokens), limits)
    for token in builder.tokens:
        root = builder.build(token, 0)
        if isinstance(root.value, list):
            yield from filter(None, map(_without_own_keys, root.children.values()))
        elif root.value is not None and (document := _without_own_keys(root)):
            yield document


def _without_own_keys(root: Node) -> Node | None:
    """Drops the top-level `x-` keys. None for a document that has no others, and is only there for its anchors."""
    if not isinstance(root.value, dict) or not any(map(is_own_key, root.value)):
        return root
    kept = {key: child for key, child in root.children.items() if not is_own_key(key)}
    return root._replace(value={key: child.value for key, child in kept.items()}, children=kept) if kept else None


class _Builder:
    """An alias shares its anchor's value, so an expansion past the limit is refused before it takes any memory."""

    def __init__(self, tokens: Iterator[Token], limits: Limits) -> None:
        self.tokens = tokens
        self._limits = limits
        self._anchors: dict[str, Node] = {}

    def build(self, token: Token, level: int) -> Node:
        give_way()
        if token.mark is Mark.ALIAS:
            if token.text not in self._anchors:
                advice = 'if it is text, put quotes around it, as in "*.created"'
                raise UnreadableError(token.line, f"*{token.text} names no anchor that ends before it; {advice}")
            node = self._anchors[token.text]._replace(line=token.line)
            self._check_depth(level + node.depth, token)
        elif token.mark in (Mark.MAPPING, Mark.LIST):
            self._check_depth(level + 1, token)
            node = self._collection(token, level + 1)
        else:
            value = plain_value(token) if token.mark is Mark.PLAIN else token.text
            node = Node(
                value, token.line, size=len(token.text) + 1, block_line=token.line + 1 if token.is_literal else None
            )
        if node.size > self._limits.max_body_bytes:
            raise UnreadableError(token.line, str(self._limits.exceeded("max_body_bytes", "the expanded document")))
        if token.anchor:
            self._anchors[token.anchor] = node
        return node

    def _check_depth(self, depth: int, token: Token) -> None:
        if depth > self._limits.max_nesting:
            raise UnreadableError(token.line, str(self._limits.exceeded("max_nesting", "the nesting")))

    def _until_end(self) -> Iterator[Token]:
        while (token := next(self.tokens)).mark is not Mark.END:
            yield token

    def _collection(self, start: Token, level: int) -> Node:
        value: Json
        if start.mark is Mark.LIST:
            children = {str(index): self.build(token, level) for index, token in enumerate(self._until_end())}
            value, size = [child.value for child in children.values()], 1
        else:
            children = self._entries(level)
            value, size = {key: child.value for key, child in children.items()}, 1 + sum(map(len, children))
        size += sum(child.size for child in children.values())
        return Node(value, start.line, children, size, 1 + max((child.depth for child in children.values()), default=0))

    def _entries(self, level: int) -> dict[str, Node]:
        """A key is the text written, so `404:` is "404"."""
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key in self._until_end():
            if key.mark not in (Mark.TEXT, Mark.PLAIN):
                advice = f"; {QUOTE_TEMPLATES}" if key.mark is Mark.MAPPING else ""
                raise UnreadableError(key.line, f"a key must be text{advice}")
            if key.text in own:
                first = own[key.text].line
                raise UnreadableError(key.line, f"the key {key.text!r:.100} is already on line {first}")
            node = self.build(next(self.tokens), level)._replace(line=key.line)
            if key.mark is Mark.PLAIN and key.text == "<<":
                merged = _merged(node) | merged
            else:
                own[key.text] = node
        return merged | own


def _merged(node: Node) -> dict[str, Node]:
    """The entries that a `<<` key merges in. If several mappings have a key, the first wins."""
    entries: dict[str, Node] = {}
    for source in node.children.values() if isinstance(node.value, list) else [node]:
        if not isinstance(source.value, dict):
            raise UnreadableError(node.line, "<< takes a mapping, or a list of mappings")
        entries |= {key: child for key, child in source.children.items() if key not in entries}
    return entries
