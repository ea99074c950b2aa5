import pytest
import structlog

from hookline.adapters.telemetry.log_share import MOST_LINES_A_SECOND, LogShare


def test_a_flood_of_one_line_is_cut_short_and_counted():
    now_s = 1.0
    share = LogShare(lambda: now_s)

    def log(tenant, event="web.dedupe_failed"):
        return share(None, "warning", {"event": event, "tenant": tenant}).get("left_out", 0)

    assert not any(log("loud") + log(None) for _ in range(MOST_LINES_A_SECOND))
    for _ in range(3):
        with pytest.raises(structlog.DropEvent):
            log("loud")
    assert [log("quiet"), log(None), log("loud", "schedule.failed")] == [0, 0, 0]
    now_s += 1
    assert [log("loud"), log("loud")] == [3, 0]
