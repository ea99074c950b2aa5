"""Finds the programs that a cluster, the tests and the benchmarks run, and fetches what it can into a cache folder."""

import fcntl
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from local_cluster.errors import ClusterError
from local_cluster.process import Command

OLDEST_JAVA = 17
INSTALL_ADVICE = """\
  Debian, Ubuntu:  sudo apt-get install default-jre-headless maven postgresql
  macOS:           brew install openjdk maven postgresql, and put them on PATH
  Anywhere:        put micromamba or conda on PATH; what is missing then comes from conda-forge"""


@cache
def java() -> Path:
    if (found := shutil.which("java")) and _java_version(found) >= OLDEST_JAVA:
        return Path(found)
    return _from_conda_forge("openjdk", f"Java {OLDEST_JAVA} or newer") / "java"


@cache
def postgres_folder() -> Path:
    """Where `postgres` and `initdb` are."""
    if found := shutil.which("postgres"):
        return Path(found).resolve().parent
    if debian := list(Path("/usr/lib/postgresql").glob("*/bin/postgres")):
        return max(debian, key=lambda program: float(program.parts[-3])).parent
    if os.geteuid() == 0:  # its server would run as another user, who cannot read root's cache folder
        raise ClusterError(f"PostgreSQL is not installed.\n{INSTALL_ADVICE}")
    return _from_conda_forge("postgresql", "PostgreSQL")


@cache
def program(name: str, package: str) -> Path:
    """The one on PATH, or else that of the conda-forge package."""
    return Path(shutil.which(name) or _from_conda_forge(package, name) / name)


def kafka_jars() -> Path:
    return _from_maven("Kafka", Path(__file__).with_name("pom.xml"))


def debezium_jars() -> Path:
    """With those of Kafka Connect, which runs it."""
    return _from_maven("Debezium", Path(__file__).with_name("debezium-pom.xml"))


def _from_maven(title: str, pom_file: Path) -> Path:
    folder = _cache_folder() / f"{title.lower()}-{hashlib.sha256(pom_file.read_bytes()).hexdigest()[:12]}"
    with _fetching(folder) as is_missing:
        if is_missing:
            maven = shutil.which("mvn") or _from_conda_forge("maven", "Maven") / "mvn"
            print(f"Fetching {title} with Maven, once", file=sys.stderr)
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
            environment = os.environ | {"PATH": f"{java().parent}{os.pathsep}{os.environ['PATH']}"}
            Command([maven, "--batch-mode", "--quiet", "--file", pom_file, *goal], environment).run(f"fetch {title}")
    return folder


def _java_version(program: str) -> int:
    try:
        banner = Command([program, "-version"]).run("ask Java for its version")
    except ClusterError:  # macOS has a `java` that only says that there is none
        return 0
    return int(match[1]) if (match := re.search(r'version "(\d+)', banner)) else 0


def _from_conda_forge(package: str, title: str) -> Path:
    prefix = _cache_folder() / package
    with _fetching(prefix) as is_missing:
        if is_missing:
            if not (conda := shutil.which("micromamba") or shutil.which("conda")):
                raise ClusterError(f"{title} is not installed.\n{INSTALL_ADVICE}")
            print(f"Fetching {package} from conda-forge, once", file=sys.stderr)
            source = ["--override-channels", "--channel", "conda-forge"]
            Command([conda, "create", "--yes", "--prefix", prefix, *source, package]).run(f"install {title}")
    return prefix / "bin"


@contextmanager
def _fetching(folder: Path) -> Iterator[bool]:
    """Whether the folder has yet to be filled. One process does so at a time, and half a fetch is thrown away."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    marker = folder / ".complete"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_missing := not marker.exists():
            shutil.rmtree(folder, ignore_errors=True)
        yield is_missing
        marker.touch()


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hookline"
