"""The times that `date` and `date_add` read."""

import pytest

from hookline.language.templates import TemplateError
from hookline.model.values import load_json

IN_FULL = "{{ x|date('%Y-%m-%d %H:%M:%S.%f') }}"


@pytest.mark.parametrize(
    "written",
    [
        *(1_800_000_000 * 1000**power for power in range(4)),
        *(str(1_800_000_000 * 1000**power) for power in range(4)),
        1.8e12,
        20270115080000,
        "20270115080000",
        "20270115T080000Z",
        "2027-01-15t08:00:00z",
        "2027-01-15T09:00:00.000+0100",
        "2027-01-15 08:00:00 UTC",
        "2027-01-15 09:00:00 +0100 CET",
        "2027-01-15 09:00:00+01",
        "2027-01-15T09:00:00+01:00[Europe/Paris]",
        "2027/01/15 08:00:00 +0000",
        "Fri, 15 Jan 2027 08:00:00 GMT",
        "Fri, 15 Jan 2027 08:00:00 -0000",
        " Fri,  15 Jan 2027\r\n 09:00:00 +0100 (CET) ",
        "Fri, 15 Jan 2027 13:30:00 +05:30",
        "15 Jan 27 03:00 EST",
        "Friday, 15-Jan-27 08:00:00 GMT",
        "Fri, 15-Jan-2027 09:00:00 CET",
        "Fri Jan 15 08:00:00 2027",
        "Fri Jan 15 08:00:00 +0000 2027",
        "Fri Jan 15 00:00:00 PST 2027",
        "Fri Jan 15 2027 09:00:00 GMT+0100 (Central European Standard Time)",
        "January 15, 2027 at 12:00 AM PST",
        "Jan 15, 2027, 5:00:00\u202fPM GMT+9",
        "/Date(1800000000000+0100)/",
    ],
)
async def test_one_moment_as_many_write_it(renderer, written):
    assert (await renderer(x=written).text("s", IN_FULL)).value == "2027-01-15 08:00:00.000000"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (1_800_000_000_123, "2027-01-15 08:00:00.123000"),
        (1_800_000_000.123, "2027-01-15 08:00:00.123000"),
        ("1800000000.000200", "2027-01-15 08:00:00.000200"),
        (load_json("1800000000.999999999"), "2027-01-15 08:00:00.999999"),
        ("2027-01-15 08:00:00.123456789 +0000 UTC", "2027-01-15 08:00:00.123456"),
        (0, "1970-01-01 00:00:00.000000"),
        ("-315619200000", "1960-01-01 00:00:00.000000"),
        (157_766_400_000, "1975-01-01 00:00:00.000000"),
        (253_402_300_799, "9999-12-31 23:59:59.000000"),
        (253_402_300_799_000, "9999-12-31 23:59:59.000000"),
    ],
)
async def test_fractions_and_far_times(renderer, written, shown):
    assert (await renderer(x=written).text("s", IN_FULL)).value == shown


@pytest.mark.parametrize("day", ["2027-01-15", "20270115", 20270115, "2027/01/15", "15 January 2027", "Jan 15, 2027"])
async def test_a_day_is_that_day_in_every_zone(renderer, day):
    text = await renderer(x=day).text("s", "{{ x|date(timezone='America/Los_Angeles') }} {{ x|date_add(days=1) }}")
    assert text.value == "2027-01-15 2027-01-16"


async def test_date_add_reads_the_same(renderer):
    text = await renderer(x=1_800_000_000_000).text("s", "{{ x|date_add(hours=1) }}")
    assert text.value == "2027-01-15T09:00:00Z"


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("01/02/2027", "its day or its month first"),
        ("Fri, 15 Jan 2027 08:00:00 IST", "the zone IST is not known"),
        ("202701150800", "milliseconds, or a day and a time"),
        ("31 Feb 2027", "day .*range"),
        ("15 Foo 2027", "give ISO 8601"),
        (True, "give ISO 8601"),
        (10**30, "years 1 to 9999"),
    ],
)
async def test_what_is_not_plain_is_refused(renderer, written, cause):
    with pytest.raises(TemplateError, match=f"is not a date: .*{cause}"):
        await renderer(x=written).text("s", IN_FULL)
