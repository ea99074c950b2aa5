"""The manual keeps up with the code."""

import re

import pytest

from hookline.adapters.settings import KafkaSettings, Settings
from hookline.model.limits import Limits
from hookline_gateway.api.protocol.problems import _CAUSES
from hookline_gateway.api.routes import api_routers
from tests.support.checkout import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "examples/README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def page(name):
    return (CHECKOUT / "docs/reference" / name).read_text()


def prose(path):
    return re.sub(r"(?ms)^```.*?^```", "", path.read_text())


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def variables(text):
    return set(re.findall(r"HOOKLINE_[A-Z_]*[A-Z]\b", text))


def source_of(*folders):
    return "".join(path.read_text() for folder in folders for path in (CHECKOUT / folder).rglob("*.py"))


def test_the_settings_page_has_every_variable():
    declared = {
        f"{kind.model_config['env_prefix']}{name}".upper()
        for kind in (Settings, KafkaSettings)
        for name in kind.model_fields
    }
    listed = variables(page("settings.md"))
    assert (declared | variables(source_of("libs", "services", "cli"))) - listed == set()
    assert {f"HOOKLINE_{name.upper()}" for name in Limits.model_fields} - listed == set()


def test_the_api_page_has_every_route():
    def shape(path):
        return re.sub(r"\{[^}]*\}", "{}", path)

    listed = set(map(shape, re.findall(r"[` ](/[^`? ]+)", page("api.md"))))
    assert {shape(route.path) for router in api_routers() for route in router.routes} - listed == set()


def test_the_api_page_has_every_problem():
    made_in_place = re.findall(r'problem\(\s*\d+,\s*"([a-z-]+)"', source_of("services/gateway"))
    causes = {cause for _, cause in _CAUSES.values()} | set(made_in_place)
    assert [cause for cause in causes if f"`{cause}`" not in page("api.md")] == []


def test_the_index_has_every_page():
    index = CHECKOUT / "docs/README.md"
    linked = {index.parent / link for link in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(CHECKOUT.glob("docs/**/*.md")) - linked == {index}


def test_the_source_files_that_the_manual_names_exist():
    named = {name for path in PAGES for name in re.findall(r"`((?:libs/|hookline\w*/)[\w/]+\.py)`", prose(path))}
    roots = [CHECKOUT, CHECKOUT / "libs/common", CHECKOUT / "cli", *CHECKOUT.glob("services/*")]
    assert named
    assert [name for name in named if not any((root / name).exists() for root in roots)] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(CHECKOUT)))
def test_links_resolve(path):
    def resolves(link):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in re.findall(r"\]\(([^):]+)\)", prose(path)) if not resolves(link)] == []
