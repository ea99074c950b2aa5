"""The dashboards and the rules, and a real Prometheus to ask them."""

import json
import subprocess
import time

import httpx2
import yaml

from local_cluster import programs
from local_cluster.ports import HOST, free_port, is_listening
from local_cluster.process import Command, Process
from tests.support.checkout import CHECKOUT
from tests.support.client import expect
from tests.support.waiting import eventually

GRAFANA = CHECKOUT / "deploy/grafana"
RULES_FILE = GRAFANA / "rules.yaml"
RULES = [rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]]
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(GRAFANA.glob("dashboards/*.json"))}


def queries(source):
    """Of every panel on that kind of data source."""
    return [
        target["expr" if source == "prometheus" else "query"]
        for dashboard in DASHBOARDS.values()
        for panel in dashboard["panels"]
        for target in panel.get("targets", ())
        if panel["datasource"]["type"] == source
    ]


def promtool(*arguments, given=None):
    command = [programs.promtool(), *arguments]
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus(Process):
    """With the job and the `role` label that Compose and the chart give."""

    def __init__(self, folder, services):
        super().__init__("prometheus", folder, free_port())
        self._targets = [
            {"targets": [f"{HOST}:{each.metrics_port}"], "labels": {"role": each.kind}} for each in services.processes
        ]

    def prepare(self):
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES_FILE)],
            "scrape_configs": [{"job_name": "hookline", "static_configs": self._targets}],
        }
        (file := self.data_dir / "prometheus.yaml").write_text(yaml.safe_dump(config))
        places = [f"--config.file={file}", f"--storage.tsdb.path={self.data_dir / 'samples'}"]
        return Command(
            [programs.program("prometheus", "prometheus"), *places, f"--web.listen-address={HOST}:{self.port}"]
        )

    def is_ready(self):
        return is_listening(self.port) and self._get("/-/ready").is_success

    def read(self, path, **query):
        return expect(self._get(f"/api/v1{path}", **query), 200)["data"]

    def ask(self, query, by=None):
        """The values, or with `by` each under its value of that label."""
        found = self.read("/query", query=query)["result"]
        values = [float(each["value"][1]) for each in found]
        return dict(zip((each["metric"][by] for each in found), values, strict=True)) if by else values

    def catch_up(self):
        """Until every target has been scraped twice more."""
        for _ in range(2):
            query = f"count(timestamp(up) > {time.time()} and up == 1)"
            eventually(lambda query=query: self.ask(query) == [len(self._targets)])

    def _get(self, path, **query):
        return httpx2.get(f"http://{HOST}:{self.port}{path}", params=query, trust_env=False, timeout=30)
