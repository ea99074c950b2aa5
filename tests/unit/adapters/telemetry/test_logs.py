import asyncio
import gc
import json
import logging
import warnings

import pytest
import structlog
from aiokafka.consumer.group_coordinator import GroupCoordinator

from hookline.adapters.telemetry.log_context import done_with, ids_of, working_on
from hookline.adapters.telemetry.logs import configure_logs
from hookline.model.messages import Wake

SECRET = "the-secret-marker"

logger = structlog.get_logger()


async def left_to_fail(work):
    await asyncio.wait([asyncio.create_task(work)])
    await asyncio.sleep(0)  # until then the loop holds the task
    gc.collect()


@pytest.fixture
def lines(capsys, monkeypatch):
    """Sets logging up as a service does. Calling it gives the lines since, without their times."""
    monkeypatch.setattr(logging.root, "handlers", [])
    before = structlog.get_config()

    def read():
        found = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
        assert all(line.pop("timestamp").endswith("Z") for line in found)
        return found

    yield read
    logging.captureWarnings(False)
    structlog.configure(**before)


async def test_a_line_has_the_ids_of_its_task_s_work(lines):
    configure_logs()
    working_on(ids_of(Wake("acme", "b1/each/3")))
    inner = working_on({"trace_id": "t2", "tenant": "acme", "batch": "b2", "job": None})
    logger.info("inner")
    done_with(inner)
    logging.getLogger("a.library").warning("two\n%s", "lines")
    assert lines() == [
        {"event": "inner", "level": "info", "trace_id": "t2", "tenant": "acme", "batch": "b2"},
        {"event": "two\nlines", "level": "warning", "tenant": "acme", "batch": "b1"},
    ]


async def test_tasks_that_it_starts_do_not_inherit_them_even_at_its_address(lines):
    async def relay(generations):
        await asyncio.sleep(0)
        logger.info("shared")
        if generations:
            running.append(asyncio.create_task(relay(generations - 1)))

    async def work():
        working_on({"tenant": "acme"})
        running.append(asyncio.create_task(relay(9)))

    configure_logs()
    running = [asyncio.create_task(work())]
    while running:
        await running.pop()
    assert lines() == [{"event": "shared", "level": "info"}] * 10


def test_a_traceback_and_a_warning_are_one_line_each(lines):
    configure_logs()
    try:
        json.loads("")
    except ValueError:
        logger.exception("crashed")
    with warnings.catch_warnings(action="always"):
        warnings.warn("old", stacklevel=1)
    crash, warning = lines()
    assert 'json.loads("")' in crash["exception"] and crash["exception"].endswith("json.decoder.JSONDecodeError")
    assert "UserWarning: old" in warning["event"]


async def test_no_error_s_message_is_logged_however_it_is_reached(lines):
    async def parse(text):
        try:
            int(text)
        except ValueError as error:
            error.add_note(text)
            raise KeyError(text) from error

    async def parse_in_a_group(text):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(parse(text))

    configure_logs()
    try:
        await parse_in_a_group(SECRET)
    except ExceptionGroup as error:
        logger.exception("crashed")
        logging.getLogger("a.library").error("crashed", exc_info=error)
    await left_to_fail(parse(SECRET))
    found = lines()
    assert [line["event"] for line in found] == ["crashed", "crashed", "Task exception was never retrieved"]
    assert all("ValueError" in line["exception"] and "KeyError" in line["exception"] for line in found)
    assert SECRET not in repr(found)


def test_on_a_terminal_a_traceback_has_its_message(lines, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    configure_logs()
    logger.error("crashed", exc_info=KeyError(SECRET))
    assert SECRET in capsys.readouterr().err


async def test_a_kafka_commit_that_fails_after_it_was_given_up_is_not_logged_again(lines):
    configure_logs()
    await left_to_fail(GroupCoordinator._do_commit_offsets(None, None, {"no partition": 0}))
    assert lines() == []
