import pytest

from hookline.language.templates import Escape, Renderer, TemplateError, compiler, inspect_expression, inspect_template
from hookline.model.limits import Limits

MANY_TOKENS = "{{ a.b }}," * 400


@pytest.fixture
def compiled_here(monkeypatch):
    """Python's `compile` keeps the GIL, so in any thread of this process it would stall the event loop."""
    sources = []

    def recording(source, *others):
        sources.append(source)
        return compile(source, *others)

    monkeypatch.setattr(compiler, "compile", recording, raising=False)
    return sources


def render(source, limits=None):
    return Renderer({"a": {"b": "<"}}, {}, limits or Limits()).text("body", source, Escape.HTML)


async def test_a_light_template_is_compiled_here(compiled_here):
    assert (await render("light {{ a.b }}" + " text" * 5_000)).value.startswith("light &lt; text")
    assert len(compiled_here) == 1


@pytest.mark.parametrize("source", [MANY_TOKENS, "\ud800\r\n" * 50_000 + "{{ a.b }}"], ids=["tokens", "text"])
async def test_a_heavy_template_is_compiled_elsewhere_to_the_same_effect(compiled_here, source):
    assert (await render(source)).value == source.replace("{{ a.b }}", "&lt;")
    assert compiled_here == []


async def test_a_heavy_template_keeps_its_errors_and_its_budget():
    with pytest.raises(TemplateError, match="body, line 2: there is no filter named 'uper'"):
        await render(MANY_TOKENS + "\n{{ a|uper }}")
    with pytest.raises(TemplateError, match="HOOKLINE_MAX_TEMPLATE_STEPS"):
        await render(MANY_TOKENS + "past", Limits(max_template_steps=20_000))


def test_a_heavy_source_is_inspected_elsewhere(compiled_here):
    assert inspect_template(MANY_TOKENS + "{% include 'a.html' %}").usage.files == {"a.html"}
    [access] = inspect_expression("[" + "1, " * 1_000 + "runData.get('call')]").usage.accesses
    assert access.name == "runData" and compiled_here == []
