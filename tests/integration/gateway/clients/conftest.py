import json

import pytest

from tests.support.client import Operator


@pytest.fixture(scope="package")
def operator(new_server):
    with new_server("embedded", {}) as server, Operator(server.url, server.operator_key) as client:
        yield client


@pytest.fixture(scope="package")
def document(operator):
    return operator.read(f"{operator.url}/openapi.json")


@pytest.fixture
def document_file(document, tmp_path):
    (file := tmp_path / "openapi.json").write_text(json.dumps(document))
    return file
