"""A tenant's JSON Schema can take any time, and must then cost only that tenant."""

import asyncio
import os
import signal
import threading

import pytest

from hookline.features.records import schema_children, schemas
from hookline.features.records.schemas import check_schema, check_value
from hookline.model.errors import InvalidError, LimitError
from hookline.model.values import dump_json, load_json
from hookline.sharing.serving import served_tenant

DOUBLING = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n - 1}"}] * 2} for n in range(1, 60)} | {"d0": {"type": "string"}}
CODE = dump_json({"properties": {"code": {"pattern": "^[A-Z]+$"}}})


@pytest.fixture
def little_time(monkeypatch):
    monkeypatch.setattr(schema_children, "LEAST_CPU_S", 0.05)


async def check_for(tenant, schema_text, value):
    served_tenant.set(tenant)
    await check_value("data", schema_text, value)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        pytest.param({"$defs": DOUBLING, "$ref": "#/$defs/d59"}, 1, id="references"),
        pytest.param({"pattern": "(?=.*b)c"}, "a" * 200_000, id="pattern"),
        pytest.param({"patternProperties": {"(?=.*b)c": True}}, {"a" * 200_000: 1}, id="pattern of names"),
        pytest.param({"items": {"not": {"enum": [load_json("1e-999")] * 99}}}, [1] * 999, id="numbers"),
        pytest.param({"items": {"required": list(map(str, range(900)))}}, [{}] * 900, id="faults"),
    ],
)
async def test_a_check_that_runs_on_is_ended_and_the_next_is_made(little_time, schema, value):
    with pytest.raises(LimitError, match="the JSON Schema's check is past its limit"):
        await check_value("data", dump_json(schema), value)
    await check_value("data", CODE, {"code": "AB"})


def test_a_schema_that_takes_too_long_to_compile_is_refused(little_time):
    schema = {"allOf": [{"pattern": rf"\p{{L}}{{{n}}}"} for n in range(100, 200)]}
    with pytest.raises(InvalidError, match="schema: the JSON Schema's check is past its limit"):
        check_schema("schema", schema)


async def test_a_child_names_each_fault_and_keeps_every_digit():
    schema = '{"properties":{"code":{"pattern":"^[A-Z]+$"},"prices":{"items":{"maximum":0.1}}}}'
    with pytest.raises(InvalidError) as refusal:
        await check_value("data", schema, load_json('{"code":"é\\ud800","prices":[0.10,0.10000000000000000001]}'))
    assert [fault.path for fault in refusal.value.faults] == ["data.code", "data.prices.1"]


async def test_a_small_value_that_fits_a_plain_schema_needs_no_child(monkeypatch):
    monkeypatch.delattr(schemas, "ask_in_turn")
    schema = {"required": ["email"], "properties": {"email": {"format": "email"}, "age": {"minimum": 0}}}
    assert await check_value("data", dump_json(schema), {"email": "ann@example.com", "age": 1.5}) is None


async def test_a_child_that_died_while_idle_is_replaced():
    await check_value("data", CODE, {})
    for child in list(schema_children._idle.queue):
        os.kill(child.pid, signal.SIGKILL)
        child.wait()
    with pytest.raises(InvalidError, match=r"data\.code"):
        await check_value("data", CODE, {"code": "ab"})


async def test_a_tenant_has_one_child_even_if_it_gives_up_its_checks(monkeypatch):
    asked, may_end = [], threading.Event()

    def ask(schema_text, value_text):
        asked.append(value_text)
        assert value_text == '"quiet"' or may_end.wait(60)
        return []

    monkeypatch.setattr(schema_children, "ask", ask)
    for _ in range(2 * schema_children.CHILDREN):
        check = asyncio.create_task(check_for("a", CODE, "slow"))
        while not asked:
            await asyncio.sleep(0)
        await asyncio.sleep(0)
        check.cancel()
    await asyncio.create_task(check_for("b", CODE, "quiet"))
    assert asked == ['"slow"', '"quiet"']
    may_end.set()
    await asyncio.create_task(check_for("a", CODE, "again"))
