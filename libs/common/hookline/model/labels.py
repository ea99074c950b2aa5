"""Labels: the names and values, such as an order's number, by which people look for a batch or an event."""

from typing import Annotated

from pydantic import AfterValidator, Field

from hookline.model.definition import refuse
from hookline.model.fields import Template
from hookline.model.ids import derived_id, is_name

MOST_LABELS = 8
LONGEST_LABEL = 200

Labels = dict[str, str]


def _check_labels(written: dict[str, Template]) -> dict[str, Template]:
    if len(written) > MOST_LABELS:
        raise ValueError(f"a job has up to {MOST_LABELS} labels, not {len(written)}")
    if faulty := [name[:120] for name in written if not is_name(name)]:
        refuse(dict.fromkeys(faulty, "a label's name must be 1 to 100 letters, digits, '-', '_' or '.'"))
    return written


LabelTemplates = Annotated[
    dict[str, Template], AfterValidator(_check_labels), Field(json_schema_extra={"maxProperties": MOST_LABELS})
]


def term_key(value: str) -> str:
    """Stands for a searched value in an index."""
    return derived_id(value)


def label_key(name: str, value: str) -> str:
    return derived_id(name, value)
