import asyncio
import threading
import tracemalloc

import pytest

from hookline.language.templates import Escape, TemplateError, compiler
from hookline.language.templates.compiler import PLAIN
from hookline.model.limits import MIB, Limits
from hookline.sharing.cache import FairCache

SMALL = Limits(max_template_steps=20_000, max_template_bytes=MIB)


def repeated(start, step, end=""):
    return f"{{% set n = namespace(v={start}) %}}{{% for i in range(60) %}}{{% set n.v = {step} %}}{{% endfor %}}{end}"


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% for a in range(9999) %}{% for b in range(9999) if false %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(50) }}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% for a in range(9999) %}{{ s }}{% endfor %}",
        "{% set x %}{% for a in range(9999) %}{{ s }}{% endfor %}{% endset %}",
        "{% for a in range(9999) %}{% set x = s|upper %}{% endfor %}",
        "{% for a in range(9999) %}{% set x = s[1:] %}{% endfor %}",
        "{% set l = range(9999)|list %}{% for a in l %}{{ -1 in l }}{% endfor %}",
        repeated("'xx'", "n.v ~ n.v"),
        repeated("'xx'", "n.v + n.v"),
        repeated("[1]", "n.v + n.v"),
        repeated("[1]", "[n.v, n.v]"),
        repeated("1", "{'a': n.v, 'b': n.v}"),
        repeated("1", "dict(a=n.v, b=n.v)"),
        repeated("3", "n.v * n.v"),
        repeated("'\"'", "n.v|json_encode"),
        *(
            f"{{{{ {expression} }}}}"
            for expression in (
                "'x' * 10**9",
                "10**9 * [1]",
                "([s] * 9999)|length",
                "'é' * 600000",
                "9 ** (9 ** 9)",
                "range(10**12)|length",
                "range(10**999, 10**999 + 9999)|list",
                "random_hex(10**9)",
                "'x'|center(10**9)",
                "'x'.ljust(10**9)",
                "'x'.zfill(10**9)",
                "'%999999999d' % 1",
                "'%.999999999f'|format(1)",
                "('%(a)s' * 9999) % {'a': s}",
                "'{:999999999}'.format(1)",
                "'{:{}}'.format(1, 10**9)",
                "('{0}' * 5000).format(s)",
                "s|replace('x', s)",
                "s.replace('', s)",
                "range(9999)|join(s)",
                "s.join(range(9999))",
                "'a\nb'|indent(10**9)",
                "s|wordwrap(1, wrapstring=s)",
                "s|urlize",
                "[1]|batch(10**9, 0)",
                "[1]|slice(10**9)",
                "1|round(10**9, 'ceil')",
                "[[1]]|tojson(10**9)",
                "range(9999)|list|json_encode(99999)",
                "now()|date(s)",
                "([[0] * 99] * 999)|sum(start=[])",
                "range(9999)|map('center', 99999)",
                "range(9999)|map(attribute='a.' * 999)",
                "('f' * 9999)|int(base=16)",
                "s.strip(s)",
            )
        ),
        pytest.param("{{ a }}" * 5000, id="many tags"),
        pytest.param("{{ " + "(" * 5000 + " }}", id="deep brackets"),
    ],
)
async def test_a_template_stops_at_its_limits_before_it_takes_the_memory(renderer, source):
    tracemalloc.start()
    try:
        with pytest.raises(TemplateError, match="limit"):
            await renderer(limits=SMALL, s="x" * 100_000).text("t", source)
        assert tracemalloc.get_traced_memory()[1] < 32 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("escape", list(Escape))
async def test_the_limit_of_output_is_exact_and_names_its_setting(renderer, escape):
    limited = renderer(limits=Limits(max_template_bytes=1000))
    assert len((await limited.text("t", "/{{ 'x' * 999 }}", escape)).value) == 1000
    with pytest.raises(TemplateError, match=r"t, line 2: .*1,000 \(HOOKLINE_MAX_TEMPLATE_BYTES\)"):
        await limited.text("t", "/\n{{ 'x' * 999 }}", escape)


@pytest.mark.parametrize("steps", [100, 10_000])
async def test_a_turn_of_a_loop_is_a_step(renderer, steps):
    source = "{% for n in numbers %}{% endfor %}"
    limits = Limits(max_template_steps=steps)
    await renderer().text("t", source)
    assert (await renderer(limits=limits, numbers=[0] * steps).text("t", source)).value == ""
    with pytest.raises(TemplateError, match="HOOKLINE_MAX_TEMPLATE_STEPS"):
        await renderer(limits=limits, numbers=[0] * (steps + 1)).text("t", source)


async def test_the_strings_of_a_value_setting_share_one_limit(renderer):
    with pytest.raises(TemplateError, match="HOOKLINE_MAX_TEMPLATE_BYTES"):
        await renderer(limits=SMALL, s="x" * 100_000).value("data", ["{{ s }}"] * 11)


async def test_ordinary_large_work_fits_the_default_limits(renderer):
    rows = [{"id": n, "name": f"name {n}", "tags": ["a", "b"]} for n in range(50_000)]
    large = renderer(rows=rows)
    table = await large.text("t", "{% for r in rows %}{{ [r.id, r.name|upper]|csv }}\n{% endfor %}")
    assert table.value.endswith("\n49999,NAME 49999\n")
    assert (await large.value("data", '{"rows": {{ rows|json_encode }} }')).value == {"rows": rows}


async def test_only_heavy_work_leaves_the_event_loop(renderer):
    placed = renderer(thread=threading.get_ident, s="x" * MIB)

    async def is_inline(work):
        return (await placed.text("t", work + " {{ thread() }}")).value.endswith(f" {threading.get_ident()}")

    assert await is_inline("{{ s|length }}")
    assert not await is_inline("{% for n in range(5000) %}{% endfor %}")
    assert not await is_inline("{{ s|sha256 }}")
    long_to_compile = "{# a long comment #}" * 200
    assert not await is_inline(long_to_compile) and await is_inline(long_to_compile)


async def test_a_cancelled_render_stops(renderer):
    loop, started, ended = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    class Endless:
        def __iter__(self):
            if threading.current_thread() is threading.main_thread():
                yield from range(10_000)
            loop.call_soon_threadsafe(started.set)
            try:
                yield from range(10**12)
            finally:
                loop.call_soon_threadsafe(ended.set)

    endless = renderer(limits=Limits(max_template_steps=10**8), numbers=Endless())
    task = asyncio.create_task(endless.text("t", "{% for n in numbers %}{% endfor %}"))
    await started.wait()
    task.cancel()
    assert await asyncio.wait_for(ended.wait(), 10)


async def test_the_cache_is_bounded_in_bytes_and_drops_its_oldest_entries(renderer, monkeypatch):
    cache = FairCache(1_000_000)
    monkeypatch.setattr(compiler, "_cache", cache)
    sources = [f"{{{{ {number} }}}}" + "x" * 50_000 for number in range(30)]
    for source in sources:
        await renderer().text("t", source)
    assert cache.get((sources[0], PLAIN)) is None
    assert cache.get((sources[-1], PLAIN))
