import socket
import subprocess

import httpx2

from local_cluster.ports import HOST, free_port
from tests.support.actions import render
from tests.support.client import Operator
from tests.support.dev_server import DevServer


class DevWithMetrics(DevServer):
    def __init__(self, folder, metrics_port):
        super().__init__(folder)
        self.metrics_port = metrics_port

    def prepare(self):
        command = super().prepare()
        return command._replace(arguments=[*command.arguments, "--metrics-port", str(self.metrics_port)])


def test_dev_has_the_metrics_of_all_services_on_that_port(tmp_path):
    with DevWithMetrics(tmp_path, free_port()) as dev, Operator(dev.url, dev.operator_key) as operator:
        with operator.new_tenant() as tenant:
            tenant.run(render("say"))
        lines = httpx2.get(f"http://{HOST}:{dev.metrics_port}/metrics", trust_env=False).text.splitlines()
        assert {'hookline_batches_total{status="success"} 1.0', "hookline_dead_letters 0.0"} <= set(lines)
        assert operator.get(f"{dev.url}/metrics").status_code == 404


def test_a_metrics_port_that_is_in_use_is_named(tmp_path):
    with socket.create_server((HOST, port := free_port())):
        arguments, environment, _ = DevWithMetrics(tmp_path, port).prepare()
        done = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=False, timeout=60)
    assert done.returncode != 0
    assert f"cannot listen on {HOST} port {port}" in done.stderr
    assert "Traceback" not in done.stderr
