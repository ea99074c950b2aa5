import uuid

import pytest

from hookline.adapters.blobs import FileStore
from local_cluster.postgres import temporary_data_dir
from local_cluster.seaweed import Seaweed


@pytest.fixture(scope="package")
def seaweed():
    with temporary_data_dir() as folder, Seaweed(folder) as server:
        yield server


@pytest.fixture
def s3_url(seaweed, monkeypatch):
    """An empty prefix, with the variables that lead to it."""
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return f"{seaweed.environment['HOOKLINE_FILES_URL']}/{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return FileStore(request.getfixturevalue("s3_url") if request.param == "s3" else (tmp_path / "files").as_uri())
