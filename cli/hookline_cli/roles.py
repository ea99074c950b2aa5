"""The services that `hookline serve` can run."""

from enum import StrEnum


class Role(StrEnum):
    GATEWAY = "gateway"
    DISPATCHER = "dispatcher"
    EXECUTOR = "executor"
    LOOP_WORKER = "loop-worker"
    MAILER = "mailer"
