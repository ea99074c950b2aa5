from pathlib import Path

import pytest

from hookline_cli.definitions.checking import load, warnings_among


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Writes the files into a new working folder, and gives what was loaded with each finding as a line."""
    monkeypatch.chdir(tmp_path)

    def check(files, paths=(".",), environment=None):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        loaded = load([Path(path) for path in paths], environment or {})
        findings = [*loaded.findings, *warnings_among(loaded)]
        return loaded.items, [f"{one.where} {one.severity} {one.path}: {one.message}" for one in findings]

    return check
