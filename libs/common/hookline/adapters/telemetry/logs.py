"""Logs go to standard error, each with a stable event key: readable on a terminal, JSON anywhere else."""

import logging
import sys
import traceback
from collections.abc import Iterator

import structlog

from hookline.adapters.telemetry.log_context import add_ids
from hookline.adapters.telemetry.log_share import LogShare


def configure_logs() -> None:
    on_terminal = sys.stderr.isatty()
    shared: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info if on_terminal else _traceback_without_messages,
    ]
    renderer = structlog.dev.ConsoleRenderer() if on_terminal else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=[add_ids, *shared]))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("hookline").setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs each retry as an error; the bus tells outages
    logging.getLogger("asyncio").addFilter(_is_no_late_commit)
    structlog.configure(
        processors=[add_ids, LogShare(), *shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("hookline"),
        wrapper_class=structlog.stdlib.BoundLogger,
    )


_render_traceback = structlog.processors.ExceptionRenderer(lambda exc_info: _without_messages(exc_info[1]))


def _traceback_without_messages(
    logger: object, level: str, line: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    if line.get("exc_info"):
        line["event"] = line["event"].partition("\n")[0]  # asyncio repeats the error's message on a further line
    return _render_traceback(logger, level, line)


def _without_messages(error: BaseException) -> str:
    """The traceback with no error messages, since one may quote any value, a secret too."""
    return "".join(_traceback_lines(error, set())).rstrip()


def _traceback_lines(error: BaseException, seen: set[int]) -> Iterator[str]:
    seen.add(id(error))
    earlier = error.__cause__ if error.__suppress_context__ else error.__context__
    if earlier is not None and id(earlier) not in seen:
        yield from _traceback_lines(earlier, seen)
        yield "\nThat led to:\n"
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield f"{type(error).__module__}.{type(error).__qualname__}\n".removeprefix("builtins.")
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        yield "\nIn that group:\n"
        yield from _traceback_lines(member, seen)


def _is_no_late_commit(record: logging.LogRecord) -> bool:
    """Drops asyncio's report of a failed aiokafka commit that nobody awaits: `kafka.commit_failed` told of it."""
    return "coro=<GroupCoordinator._do_commit_offsets()" not in record.getMessage()
