"""Definitions as people write them: YAML 1.2 or JSON, with the line of every value."""

from hookline.language.documents.nodes import Node, build_roots
from hookline.language.documents.tokens import UnreadableError, json_tokens, yaml_tokens
from hookline.language.documents.writing import write_yaml

__all__ = ["Node", "UnreadableError", "build_roots", "json_tokens", "write_yaml", "yaml_tokens"]
