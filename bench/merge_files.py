"""Uploads, merges and downloads files on a real cluster, and prints the most memory that its processes held."""

import argparse
import hashlib
import io
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx2
import pypdf
from pypdf.generic import ContentStream

from hookline.features.files import pdf_joiner
from local_cluster.postgres import temporary_data_dir
from local_cluster.seaweed import Seaweed
from local_cluster.services import Services
from rig import MB, cluster, peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500, help="of all parts together")
    parser.add_argument("--parts", type=int, default=10)
    parser.add_argument("--s3", action="store_true", help="keep the files in SeaweedFS, not in a folder")
    options = parser.parse_args()
    part = pdf_of(options.megabytes // options.parts)
    with services_with_store(options.s3) as services, new_tenant(services) as api:
        print(f"at rest: executor {peak_mb(services['executor'])} MB, gateway {peak_mb(services['gateway'])} MB")
        with timed(f"upload {options.parts} parts of {len(part) / MB:.0f} MB", services, "gateway"):
            for index in range(options.parts):
                chunks = (part[start : start + MB] for start in range(0, len(part), MB))
                api.put(f"/files/parts/{index}.pdf", content=chunks).raise_for_status()
        with timed("merge_files", services, "executor"):
            merged = merge(api, "merge_files")
        with timed("download the result", services, "gateway"):
            digest = download(api, merged["name"])
        expected = hashlib.sha256()
        for _ in range(options.parts):
            expected.update(part)
        assert digest == merged["sha256"] == expected.hexdigest()
        with timed("merge_pdfs", services, "executor"):
            assert merge(api, "merge_pdfs")["size"] >= options.megabytes // options.parts * options.parts * MB
    print(f"the process that joins the PDFs: at most {joiner_peak_mb(part, options.parts)} MB")


def pdf_of(megabytes: int) -> bytes:
    """A page for each megabyte, which does not compress, as in a scan."""
    writer, out, noise = pypdf.PdfWriter(), io.BytesIO(), random.Random(0)
    for _ in range(megabytes):
        content = ContentStream(None, None)
        content.set_data(b"%" + noise.randbytes(MB // 2).hex().encode())
        writer.add_blank_page(595, 842).replace_contents(content)
    writer.write(out)
    return out.getvalue()


@contextmanager
def services_with_store(on_s3: bool) -> Iterator[Services]:
    with temporary_data_dir() as folder, ExitStack() as stack:
        settings = stack.enter_context(Seaweed(folder)).environment if on_s3 else {}
        yield stack.enter_context(cluster(settings=settings)).services


def new_tenant(services: Services) -> httpx2.Client:
    url, operator = f"{services.url}/api/v1", {"Authorization": f"Bearer {services.operator_key}"}
    key = httpx2.post(f"{url}/tenants", json={"name": "bench"}, headers=operator, trust_env=False).json()["api_key"]
    return httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=120, trust_env=False)


def merge(api: httpx2.Client, kind: str) -> Any:
    action = {"name": "merge", "type": kind, "criteria": {"name": {"starts_with": "/parts/"}}, "filename": "/merged"}
    api.put("/hooks/merge", json={"trigger": {"type": "job"}, "actions": [action]}).raise_for_status()
    path = f"/batches/{api.post('/hooks/merge/run').json()['batch']}"
    while not (batch := api.get(path, params={"wait": 10}).json())["finished_at"]:
        pass
    assert batch["status"] == "success", batch["error"]
    return batch["actions"][0]["result"]["file"]


def download(api: httpx2.Client, name: str) -> str:
    digest = hashlib.sha256()
    with api.stream("GET", f"/files{name}") as response:
        for chunk in response.raise_for_status().iter_bytes():
            digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def timed(what: str, services: Services, service: str) -> Iterator[None]:
    start_s = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - start_s:.1f} s, {service} at most {peak_mb(services[service])} MB")


def joiner_peak_mb(part: bytes, count: int) -> int:
    """Run again by hand, since only a parent learns the peak of a process that has ended."""
    with tempfile.TemporaryDirectory() as name:
        for index in range(count):
            pdf_joiner.part_path(Path(name), index).write_bytes(part)
        joiner = subprocess.Popen([sys.executable, "-P", pdf_joiner.__file__, name, str(count)])
        usage: resource.struct_rusage = os.wait4(joiner.pid, 0)[2]
    return round(usage.ru_maxrss * 1024 / MB)


if __name__ == "__main__":
    main()
