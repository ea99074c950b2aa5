"""A lost topic, for what is not a plain batch: runs, processes and mail."""

import pytest

from hookline.core.journal import outbox
from hookline.core.journal.outbox import SetTimer
from hookline.core.worker import parked_rows as parking
from hookline.core.worker.parked_rows import ParkedRow
from hookline.features.mail.rows import find_message
from hookline.model.mail import Address
from hookline.model.messages import MailDue, RunDue, Wake
from hookline_mailer.service import delivery
from hookline_mailer.transport import Folder
from tests.integration.core.parts import TENANT, deliver, save_job
from tests.integration.dispatcher.test_reconciler import hints, lose
from tests.integration.features.before_jobs import test_processes as processes
from tests.integration.features.schedules import test_runs as runs
from tests.support.actions import render

ANN = Address("ann@example.com", "Ann")


@pytest.mark.parametrize("lost", ["its start", "its batches", "its end"])
async def test_a_run_ends_whichever_of_its_messages_are_lost(runtime, sent, lost):
    await runs.save(runtime, render("a"), source=runs.EACH_ITEM, batch_size=1)
    run = await runs.start(runtime, [1, 2, 3])
    if lost != "its start":
        await runtime.run_driver.advance(RunDue(TENANT, run))
    if lost == "its end":
        await deliver(runtime, sent)  # which passes over all that is for the run
    await lose(runtime, sent)
    assert (await runtime.runs.get(TENANT, run)).status == "running"
    assert RunDue(TENANT, run) in await hints(runtime, sent)
    await runs.deliver(runtime, sent)
    ended = await runtime.runs.get(TENANT, run)
    assert (ended.status, ended.total_batches) == ("success", 3)
    assert await hints(runtime, sent) == []


async def test_a_deferred_process_is_left_to_its_timer_until_its_batch_has_ended(runtime, sent):
    await save_job(runtime, processes.deferred(600), trigger=processes.BEFORE)
    process, asking = await processes.begin(runtime)
    await asking.advance(TENANT, process.id)
    await lose(runtime, sent)
    assert await hints(runtime, sent) == []
    await runtime.batches.cancel(TENANT, batch := process.batches[0])
    await lose(runtime, sent)
    assert await hints(runtime, sent) == [Wake(TENANT, batch)]
    await runtime.runner.wake(Wake(TENANT, batch))
    assert (await runtime.processes.get(TENANT, process.id)).status == "rejected"
    await lose(runtime, sent)
    assert await hints(runtime, sent) == []


async def lost_mail(runtime, sent):
    writes = await runtime.mail_queue.queue_notice(TENANT, [ANN], "Hello", "Hello")
    await runtime.journal.commit(writes)
    await lose(runtime, sent)
    return MailDue(TENANT, writes[0].message.id)


async def test_a_mail_is_sent_after_all(runtime, sent, tmp_path):
    due = await lost_mail(runtime, sent)
    assert await hints(runtime, sent) == [due]
    await lose(runtime, sent)
    await delivery(runtime, Folder(tmp_path / "mail"), ANN).deliver(due)
    assert (await find_message(runtime.database, TENANT, due.id)).progress.status == "sent"
    assert await hints(runtime, sent) == []


async def test_a_mails_retry_is_left_alone_until_its_timer_is_lost(runtime, sent, clock):
    due = await lost_mail(runtime, sent)
    await runtime.journal.commit([SetTimer(due.id, due, clock.at_ms + 600_000)])
    assert await hints(runtime, sent) == []
    clock.at_ms += 601_000
    await lose(runtime, await outbox.claim_due(runtime.database, clock.at_ms, 10))
    assert await hints(runtime, sent) == [due]


@pytest.mark.parametrize(("topic", "is_hinted"), [("mail", False), ("batches", True), ("events", True)])
async def test_only_a_backlog_of_mail_explains_a_mail_that_stands_still(runtime, sent, topic, is_hinted):
    due = await lost_mail(runtime, sent)
    await parking.park(runtime.database, [ParkedRow(TENANT, topic, 1, "row", 0, "{}")])
    assert await hints(runtime, sent) == [due] * is_hinted
