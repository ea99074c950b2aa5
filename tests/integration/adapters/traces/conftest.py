"""A real cluster that exports its traces to a local collector."""

import uuid

import pytest

from local_cluster.services import Services
from tests.integration.adapters.traces.tracing import EXPORTING, new_tenant
from tests.support.collector import Collector
from tests.support.smtp import MailServer


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def smtp():
    with MailServer() as smtp:
        yield smtp


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, kafka_servers, new_postgres_database, collector, smtp):
    settings = EXPORTING | {
        "HOOKLINE_KAFKA_PREFIX": f"traces-{uuid.uuid4().hex[:8]}",
        "HOOKLINE_KAFKA_PARTITIONS": "1",
        "HOOKLINE_SMTP_URL": smtp.url,
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url(),
        "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=test",
    }
    folder = tmp_path_factory.mktemp("cluster")
    with (
        new_postgres_database() as url,
        Services(folder, database_url=url, kafka_servers=kafka_servers, settings=settings) as services,
    ):
        yield services


@pytest.fixture
def tenant(cluster):
    with new_tenant(cluster) as tenant:
        yield tenant
