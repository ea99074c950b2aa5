"""Logs go to standard error, each with a stable event key: readable on a terminal, JSON anywhere else."""

import logging
import sys

import structlog

from hookline.adapters.telemetry.log_context import add_ids
from hookline.adapters.telemetry.tracebacks import without_messages


def configure_logs() -> None:
    on_terminal = sys.stderr.isatty()
    shared: list[structlog.typing.Processor] = [
        add_ids,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info if on_terminal else _keep_traceback_alone,
    ]
    renderer = structlog.dev.ConsoleRenderer() if on_terminal else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("hookline").setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it logs each retry as an error; the bus tells outages
    logging.getLogger("asyncio").addFilter(_is_no_late_commit)
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("hookline"),
        wrapper_class=structlog.stdlib.BoundLogger,
    )


_render_traceback = structlog.processors.ExceptionRenderer(lambda exc_info: without_messages(exc_info[1]))


def _keep_traceback_alone(logger: object, level: str, line: structlog.typing.EventDict) -> structlog.typing.EventDict:
    if line.get("exc_info"):
        line["event"] = line["event"].partition("\n")[0]  # asyncio repeats the error's message on a further line
    return _render_traceback(logger, level, line)


def _is_no_late_commit(record: logging.LogRecord) -> bool:
    """aiokafka shields a commit, which so fails with nobody waiting after `kafka.commit_failed` has told of it."""
    return "coro=<GroupCoordinator._do_commit_offsets()" not in record.getMessage()
