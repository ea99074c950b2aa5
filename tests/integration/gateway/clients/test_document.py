"""What generators need of the OpenAPI document. The tests in ../api hold real replies to it."""

import re
from collections import Counter

import httpx2
import pytest

from tests.support.reply_check import ReplyCheck


@pytest.fixture
def operations(document):
    return [operation for methods in document["paths"].values() for operation in methods.values()]


def is_named(schema):
    return all("$ref" in each.get("items", each) for each in schema.get("oneOf", [schema]))


def is_typed(body):
    """JSON needs a named model, or a list of one. Other bodies, such as a file's, are text or bytes."""
    schemas = {media: each.get("schema", {}) for media, each in body.get("content", {}).items()}
    return schemas and all(
        is_named(schema) if media.endswith(("/json", "+json")) else schema.get("type") == "string"
        for media, schema in schemas.items()
    )


def test_every_response_has_a_named_model(operations):
    responses = [(each["operationId"], *response) for each in operations for response in each["responses"].items()]
    assert [(name, status) for name, status, body in responses if status != "204" and not is_typed(body)] == []


def test_every_request_body_has_a_named_model(operations):
    assert [
        each["operationId"] for each in operations if "requestBody" in each and not is_typed(each["requestBody"])
    ] == []


def test_models_have_plain_and_distinct_titles(document):
    """Two classes of one name would get their modules' names, with underscores."""
    titles = {name: schema["title"] for name, schema in document["components"]["schemas"].items()}
    assert [name for name, title in titles.items() if title != name or not name.isalnum()] == []


def test_operations_have_distinct_names_of_a_verb_and_a_noun(operations):
    names = Counter(each["operationId"] for each in operations)
    assert [name for name, count in names.items() if count > 1 or not re.fullmatch(r"[a-z]+(_[a-z]+){1,4}", name)] == []


@pytest.mark.parametrize(
    ("status", "change", "fault"),
    [(200, {"name": 1}, "not of type"), (200, {"more": 1}, "'more' was unexpected"), (201, {}, "is not in the")],
)
def test_a_reply_that_differs_from_the_document_is_noticed(operator, status, change, fault):
    real, check = operator.get("/me"), ReplyCheck(operator.url)
    check(real)
    with pytest.raises(AssertionError, match=fault):
        check(httpx2.Response(status, json=real.json() | change, request=real.request))
