"""Runs a long compile in a process of its own. No thread would do: `re` and `compile` keep the GIL until they end."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar

from hookline.language.templates.data import exact_str
from hookline.language.templates.errors import RefusedError
from hookline.model.limits import Limits

F = TypeVar("F")
T = TypeVar("T")


def run_in_subprocess(work: Callable[[str, F, Limits], T], source: str, form: F, limits: Limits) -> T:
    """Blocks until the subprocess ends. `work` must be a top-level function, and may raise a RefusedError."""
    # `limits` may be the whole Settings, with its secret keys, so only these two numbers are passed on.
    budget = Limits(max_template_bytes=limits.max_template_bytes, max_template_steps=limits.max_template_steps)
    ended = subprocess.run(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        input=pickle.dumps((work, exact_str(source), form, budget)),
        stdout=subprocess.PIPE,
        # Ctrl-C signals the whole group, and would fail an action that the worker means to finish
        start_new_session=True,
        check=False,
    )
    if ended.returncode:
        raise RefusedError(f"the process that compiled the template ended with status {ended.returncode}")
    outcome: T | RefusedError = pickle.loads(ended.stdout)
    if isinstance(outcome, RefusedError):
        raise outcome
    return outcome


def serve() -> None:
    """What the subprocess runs: the work comes on standard input, and its outcome leaves on standard output."""
    work, *arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = work(*arguments)
    except RefusedError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)
