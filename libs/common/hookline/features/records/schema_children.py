"""The child processes in which schemas are checked. Tenants get them in turn, and a check that runs on is ended."""

import asyncio
import atexit
import contextlib
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, Full, LifoQueue

from hookline.features.records import schema_validators
from hookline.features.records.schema_validators import Faults, Question
from hookline.model.errors import HooklineError, LimitError, UnavailableError
from hookline.model.limits import MIB
from hookline.sharing.holding import weigh
from hookline.sharing.per_loop import PerLoop
from hookline.sharing.serving import served_tenant
from hookline.sharing.turns import Turns

CHILDREN = 4  # a tenant has one at most
LEAST_CPU_S = 2.0  # and a second for each MiB of the schema and the value
LEAST_BYTES = 384 * MIB  # and twice what they take as parsed

_Child = subprocess.Popen[bytes]

_idle = LifoQueue[_Child](CHILDREN)
_threads = ThreadPoolExecutor(CHILDREN, thread_name_prefix="schemas")
_turns = PerLoop(lambda: Turns(CHILDREN, most_each=1))


async def ask_in_turn(schema_text: str, value_text: str) -> Faults:
    turns, tenant = _turns.get(), served_tenant.get()
    await turns.take(tenant)
    asking = asyncio.get_running_loop().run_in_executor(_threads, ask, schema_text, value_text)
    # A caller that gives up does not stop the child, so the place is held until that has answered.
    asking.add_done_callback(lambda _: turns.give_back(tenant))
    asking.add_done_callback(asyncio.Future.exception)
    return await asyncio.shield(asking)


def ask(schema_text: str, value_text: str | None) -> Faults:
    """Blocks until a child has answered."""
    texts = schema_text, value_text or ""
    most_cpu_s, most_bytes = LEAST_CPU_S + sum(map(len, texts)) / MIB, LEAST_BYTES + 2 * sum(map(weigh, texts))
    question = Question(schema_text, value_text, most_cpu_s, most_bytes)
    child = _idle_or_new()
    assert child.stdin
    assert child.stdout
    with contextlib.suppress(BrokenPipeError):
        child.stdin.write(json.dumps(question).encode() + b"\n")
        child.stdin.flush()
    if not (line := child.stdout.readline()).endswith(b"\n"):
        raise _cause_of_death(_end(child), question)
    faults, is_reusable = json.loads(line)
    (_keep if is_reusable else _end)(child)
    return [(path, message) for path, message in faults]


def _idle_or_new() -> _Child:
    with contextlib.suppress(Empty):
        while (child := _idle.get_nowait()).poll() is not None:
            _end(child)
        return child
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {schema_validators.__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # an error may quote a tenant's data
            start_new_session=True,  # Ctrl-C signals the whole group, and would fail work that is meant to finish
        )
    except OSError as error:
        raise UnavailableError(f"no process can be started to check a JSON Schema: {error.strerror}") from error


def _keep(child: _Child) -> None:
    try:
        _idle.put_nowait(child)
    except Full:
        _end(child)


def _end(child: _Child) -> int:
    child.communicate()
    return child.returncode


@atexit.register
def _end_idle() -> None:
    while not _idle.empty():
        _end(_idle.get_nowait())


def _cause_of_death(status: int, question: Question) -> HooklineError:
    advice = "simplify its patterns, and its nested $ref and anyOf"
    match -status:
        case signal.SIGPROF:
            return LimitError(f"the JSON Schema's check is past its limit of {question.most_cpu_s:.0f} s; {advice}")
        case signal.SIGABRT | signal.SIGSEGV:
            return LimitError(f"the JSON Schema's check is past its limit of memory; {advice}")
        case signal.SIGTERM:
            return UnavailableError("the process that checks JSON Schemas was stopped")
    return HooklineError(f"the process that checks JSON Schemas ended with status {status}")
