from functools import partial

from hookline.model.topics import Topic
from hookline.runner.service import Service
from hookline.runner.worker import Worker
from hookline.runtime import Runtime
from hookline_dispatcher.dispatch import dispatch
from hookline_dispatcher.sweeper import sweep_outbox


def dispatcher(runtime: Runtime) -> Service:
    return Service([Worker(runtime, Topic.EVENTS, partial(dispatch, runtime))], [partial(sweep_outbox, runtime)])
