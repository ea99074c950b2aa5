from functools import partial

from hookline.core.worker.fair_worker import FairWorker
from hookline.core.worker.service import Service
from hookline.model.topics import Topic
from hookline.runtime import Runtime
from hookline_dispatcher.dispatch import dispatch
from hookline_dispatcher.reconciler import reconcile
from hookline_dispatcher.retention import keep_house
from hookline_dispatcher.scheduler import keep_schedules
from hookline_dispatcher.sources import read_sources
from hookline_dispatcher.sweeper import sweep_outbox


def dispatcher(runtime: Runtime) -> Service:
    chores = [partial(chore, runtime) for chore in (sweep_outbox, keep_schedules, read_sources, keep_house, reconcile)]
    return Service([FairWorker(runtime, Topic.EVENTS, lambda event, _: dispatch(runtime, event))], chores)
