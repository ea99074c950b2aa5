"""Clients that other people's generators make from the OpenAPI document."""

import json
import re
import shutil
from pathlib import Path

from local_cluster import programs
from local_cluster.process import Command

HERE = Path(__file__).parent


def test_a_python_client_publishes_an_event_and_reads_its_batch(tenant, document, document_file, tmp_path):
    tools, package = programs.python_environment("openapi-python-client==0.29.1"), tmp_path / "hookline_client"
    (config := tmp_path / "config.yaml").write_text("post_hooks: []")  # they only format the code
    options = ["--meta=none", f"--config={config}", f"--path={document_file}", f"--output-path={package}"]
    said = Command([tools / "openapi-python-client", "generate", *options]).run("generate a Python client")

    # The generator sends no plain text, so it leaves out those forms of an import and of a template.
    assert said.count("WARNING") == len(
        re.findall(r"Unsupported content type (text/|application/(?:x-nd|vnd))", said)
    ), said
    operations = {each["operationId"] for methods in document["paths"].values() for each in methods.values()}
    assert operations == {module.stem for module in package.glob("api/*/[a-z]*.py")}

    script = shutil.copy(HERE / "python_client.py", tmp_path)
    printed = Command([tools / "python", script, tenant.url, tenant.key]).run("use the Python client")

    [batch] = tenant.items("/batches")
    assert json.loads(printed) == {"batch": batch["id"], "status": "success", "result": "Hello, Ada", "missing": 404}


def test_typescript_types_compile(document_file, tmp_path):
    node = programs.program("node", "nodejs")
    modules = programs.node_modules("openapi-typescript@7.13.0", "typescript@5.9.3")
    generator = modules / "openapi-typescript/bin/cli.js"
    Command([node, generator, document_file, "--output", tmp_path / "hookline.ts"]).run("generate TypeScript types")

    uses = shutil.copy(HERE / "typed_uses.ts", tmp_path)
    options = ["--strict", "--noEmit", "--target", "es2022", "--lib", "es2022", "--moduleResolution", "bundler"]
    assert Command([node, modules / "typescript/bin/tsc", *options, uses]).run("compile the TypeScript types") == ""
