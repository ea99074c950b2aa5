"""Every test here runs against `hookline dev` and against a cluster, in a tenant of its own."""

import uuid

import pytest

from local_cluster.services import Services
from tests.support.client import Operator
from tests.support.dev_server import DevServer
from tests.support.smtp import MailServer

SETTINGS = {"HOOKLINE_EGRESS_ALLOW": "127.0.0.1/32"}


@pytest.fixture(scope="session")
def smtp():
    with MailServer() as mail_server:
        yield mail_server


@pytest.fixture(scope="session", params=["embedded", "cluster"])
def server(request, tmp_path_factory, smtp):
    folder = tmp_path_factory.mktemp(request.param)
    settings = SETTINGS | {"HOOKLINE_SMTP_URL": smtp.url}
    if request.param == "embedded":
        with DevServer(folder, settings) as dev:
            yield dev
        return
    kafka = request.getfixturevalue("kafka_servers")
    settings |= {"HOOKLINE_KAFKA_PREFIX": f"api-{uuid.uuid4().hex[:8]}", "HOOKLINE_KAFKA_PARTITIONS": "2"}
    with (
        request.getfixturevalue("new_postgres_database")() as database,
        Services(folder, database_url=database, kafka_servers=kafka, settings=settings) as services,
    ):
        yield services


@pytest.fixture(scope="session")
def operator(server):
    with Operator(server.url, server.operator_key) as client:
        yield client


@pytest.fixture
def tenant(operator):
    with operator.new_tenant() as client:
        yield client


@pytest.fixture
def other_tenant(operator):
    with operator.new_tenant() as client:
        yield client
