"""Finds the programs that a cluster, the tests and the benchmarks run, and fetches what it can into a cache folder."""

import fcntl
import hashlib
import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.util import find_library
from functools import cache
from pathlib import Path

from local_cluster.errors import ClusterError
from local_cluster.process import Command

OLDEST_JAVA = 17
OLDEST_POSTGRES = 15
IMAGE_PYTHON = "3.14"


@cache
def java() -> Path:
    if (found := shutil.which("java")) and _java_version(found) >= OLDEST_JAVA:
        return Path(found)
    return _from_conda_forge("openjdk=21") / "java"


def image_python() -> Path:
    """The version of Python that the image has."""
    return _from_conda_forge(f"python={IMAGE_PYTHON}") / "python"


@cache
def postgres_folder() -> Path:
    """Where `postgres` and `initdb` are."""
    if found := shutil.which("postgres"):
        return Path(found).resolve().parent
    if debian := list(Path("/usr/lib/postgresql").glob("*/bin/postgres")):
        return max(debian, key=lambda program: float(program.parts[-3])).parent
    return _from_conda_forge(f"postgresql={OLDEST_POSTGRES}")


@cache
def chromium() -> Path | None:
    """An installed Chromium, else Debian's if this is root on Debian. Its headless shell takes the least CPU.

    Otherwise it fetches Playwright's and returns None. conda-forge has no Chromium.
    """
    with _locked("chromium"):
        for name in ("chromium-headless-shell", "chromium", "chromium-browser"):
            if found := shutil.which(name):
                return Path(found)
        if _installed_with_apt("chromium-headless-shell"):
            return Path("/usr/bin/chromium-headless-shell")
        Command([sys.executable, "-m", "playwright", "install", "chromium"]).run("fetch Chromium; put one on PATH")
        return None


@cache
def firefox() -> Path:
    """An installed Firefox ESR, else Debian's if this is root on Debian, else conda-forge's, which needs GTK 3."""
    if found := shutil.which("firefox-esr"):
        return Path(found)
    if _installed_with_apt("firefox-esr"):
        return Path("/usr/bin/firefox-esr")
    return _from_conda_forge("firefox") / "FirefoxApp/firefox"


@cache
def program(name: str, package: str) -> Path:
    """The one on PATH, or else that of the conda-forge package."""
    return Path(shutil.which(name) or _from_conda_forge(package) / name)


@cache
def system_program(name: str, *packages: str) -> Path:
    """The one on PATH, or else Debian's if this is root on Debian."""
    if not (shutil.which(name) or _installed_with_apt(*packages)):
        raise ClusterError(f"{name} is not installed. On Debian, it comes with {' and '.join(packages)}")
    return Path(shutil.which(name) or name)


@cache
def pdf_libraries() -> None:
    """Pango, which WeasyPrint needs, and the image's fonts."""
    fonts = Command(["fc-list", ":lang=ja"]).run("list fonts") if shutil.which("fc-list") else ""
    packages = "libpangoft2-1.0-0", "libharfbuzz-subset0", "fontconfig", "fonts-noto-core", "fonts-noto-cjk"
    if not ((find_library("pangoft2-1.0") and "Noto" in fonts) or _installed_with_apt(*packages)):
        raise ClusterError(f"Pango or the Noto fonts are not installed. On Debian, they are {', '.join(packages)}")


@cache
def promtool() -> Path:
    """conda-forge's Prometheus comes without it. So it is unpacked from the system's package, which needs no root."""
    if found := shutil.which("promtool"):
        return Path(found)
    if not shutil.which("apt-get"):
        raise ClusterError("promtool is not installed. It comes with Prometheus: put it on PATH")
    folder = _cache_folder() / "promtool"
    with _fetching(folder) as is_missing:
        if is_missing:
            print("Fetching promtool with apt, once", file=sys.stderr)
            (folder / "lists/partial").mkdir(parents=True)
            apt = [
                "env",
                "--chdir",
                str(folder),
                "apt-get",
                f"-oDir::State::Lists={folder}/lists",
                f"-oDir::Cache={folder}",
            ]
            Command([*apt, "update"]).run("read apt's list of packages")
            # Newer systems have it in a package of its own.
            Command([*apt, "download", "?or(?exact-name(promtool),?exact-name(prometheus))"]).run("fetch promtool")
            for package in folder.glob("*.deb"):
                Command(["dpkg-deb", "--extract", package, folder]).run(f"unpack {package.name}")
    return folder / "usr/bin/promtool"


def kafka_jars() -> Path:
    return _from_maven("Kafka", Path(__file__).with_name("pom.xml"))


def debezium_jars() -> Path:
    """The folder with the jars of Debezium and of Kafka Connect, which runs it."""
    return _from_maven("Debezium", Path(__file__).with_name("debezium-pom.xml"))


def python_environment(requirement: str) -> Path:
    """The `bin` folder of a separate virtual environment, for a tool whose dependencies clash with Hookline's."""
    folder = _cache_folder() / f"{requirement.replace('==', '-')}-{sys.implementation.cache_tag}"
    with _fetching(folder) as is_missing:
        if is_missing:
            print(f"Fetching {requirement} with pip, once", file=sys.stderr)
            Command([sys.executable, "-m", "venv", "--without-pip", folder]).run("make an environment")
            pip: list[str | Path] = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
            Command([*pip, "install", "--quiet", requirement]).run(f"fetch {requirement}")
    return folder / "bin"


def node_modules(*packages: str) -> Path:
    """The folder that holds these packages of npm, each given as `name@version`."""
    folder = _cache_folder() / "-".join(packages)
    with _fetching(folder) as is_missing:
        if is_missing:
            print(f"Fetching {', '.join(packages)} with npm, once", file=sys.stderr)
            npm = program("npm", "nodejs")
            options = ["--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={folder}"]
            Command([npm, "install", *options, *packages], _with_on_path(npm)).run("fetch packages with npm")
    return folder / "node_modules"


def _installed_with_apt(*packages: str) -> bool:
    """Installs them if this is root on Debian."""
    if not (os.geteuid() == 0 and shutil.which("apt-get") and platform.freedesktop_os_release()["ID"] == "debian"):
        return False
    with _locked("apt"):
        print(f"Installing Debian's {', '.join(packages)}, once", file=sys.stderr)
        Command(["apt-get", "update"]).run("read Debian's list of packages")
        install = ["apt-get", "install", "--yes", "--no-install-recommends", *packages]
        Command(install, os.environ | {"DEBIAN_FRONTEND": "noninteractive"}).run(f"install {packages[0]}")
    return True


def _from_maven(title: str, pom_file: Path) -> Path:
    folder = _cache_folder() / f"{title.lower()}-{hashlib.sha256(pom_file.read_bytes()).hexdigest()[:12]}"
    with _fetching(folder) as is_missing:
        if is_missing:
            maven = shutil.which("mvn") or _from_conda_forge("maven") / "mvn"
            print(f"Fetching {title} with Maven, once", file=sys.stderr)
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
            environment = _with_on_path(java())
            Command([maven, "--batch-mode", "--quiet", "--file", pom_file, *goal], environment).run(f"fetch {title}")
    return folder


def _with_on_path(program: Path) -> dict[str, str]:
    """This process's environment, with the program's folder first on PATH."""
    return os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}


def _java_version(program: str) -> int:
    try:
        banner = Command([program, "-version"]).run("ask Java for its version")
    except ClusterError:  # macOS has a `java` that only says that there is none
        return 0
    return int(match[1]) if (match := re.search(r'version "(\d+)', banner)) else 0


def _from_conda_forge(package: str) -> Path:
    """The folder of its programs. `package` may name a version: `postgresql=15`."""
    prefix = _cache_folder() / package.replace("=", "-")
    with _fetching(prefix) as is_missing:
        if is_missing:
            print(f"Fetching {package} from conda-forge, once", file=sys.stderr)
            script = Path(__file__).with_name("conda_forge.py")
            Command([sys.executable, "-P", script, package, prefix]).run(f"fetch {package} from conda-forge")
    return prefix / "bin"


@contextmanager
def _fetching(folder: Path) -> Iterator[bool]:
    """Yields whether the folder must be filled.

    One process fills it at a time, and an unfinished fetch is discarded.
    """
    marker = folder / ".complete"
    with _locked(folder.name):
        if is_missing := not marker.exists():
            shutil.rmtree(folder, ignore_errors=True)
        yield is_missing
        marker.touch()


@contextmanager
def _locked(name: str) -> Iterator[None]:
    _cache_folder().mkdir(parents=True, exist_ok=True)
    with (_cache_folder() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _cache_folder() -> Path:
    if os.geteuid() == 0:  # PostgreSQL then runs as another user, who may not enter root's home
        return Path("/var/cache/hookline")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hookline"
