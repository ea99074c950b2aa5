"""The `schedule` trigger: when a job fires, over which items, and what follows."""

import re
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, Field, field_validator, model_validator

from hookline.model.conditions import WithCriteria
from hookline.model.definition import Definition, nearest, pick_by_type, refuse
from hookline.model.fields import EntityName, JobName, Number, Template, ValueSetting, within
from hookline.model.times import to_ms

Frequency = Literal["15_minutes", "hourly", "daily", "weekly", "monthly", "yearly", "ignore"]

MOST_BATCH_SIZE = 100_000
MOST_JITTER_S = 86_400
YEARS = range(1971, 9000)

# The loop in which a batch of several items runs the job's actions. No action can have this name.
ITEMS_LOOP = "~items"

CRON_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

_UP_TO_SEPARATOR = re.compile(r'(?:"(?:[^"\\]|\\.)*+"?|[^,;"])++')
_HOLDS_ADDRESS = re.compile(r"\S@\S")


def _as_list(written: object) -> object:
    return [line.strip() for line in written.splitlines() if line.strip()] if isinstance(written, str) else written


_ONE_OR_MORE = BeforeValidator(_as_list, json_schema_input_type=str | list[str])


def _as_recipients(written: object) -> object:
    return (
        [one for line in written.splitlines() for one in _recipients_in(line)] if isinstance(written, str) else written
    )


def _recipients_in(line: str) -> list[str]:
    """Splits at commas and semicolons, except in a name: `Lee, Ann <ann@example.com>` is one recipient."""
    recipients: list[str] = []
    undecided: list[re.Match[str]] = []  # ids of persons, or the start of the next name
    for piece in _UP_TO_SEPARATOR.finditer(line):
        if not piece[0].strip():
            continue
        undecided.append(piece)
        if "<" in piece[0]:
            recipients.append(line[undecided[0].start() : piece.end()].strip())
            undecided.clear()
        elif _HOLDS_ADDRESS.search(piece[0]):
            recipients += [each[0].strip() for each in undecided]
            undecided.clear()
    return recipients + [each[0].strip() for each in undecided]


class NoSource(Definition):
    type: Literal["none"]


class DataSource(Definition):
    type: Literal["data"]
    data: ValueSetting


class ListSource(Definition):
    type: Literal["list"]
    items: ValueSetting


class QuerySource(WithCriteria):
    type: Literal["query"]
    entity: EntityName
    order: Annotated[list[Template], _ONE_OR_MORE] = []
    limit: Annotated[Number, within(0, 10**9)] | None = None
    include_unpublished: bool | None = None


_SOURCES: dict[str, type[Definition]] = {"none": NoSource, "data": DataSource, "list": ListSource, "query": QuerySource}
RunSource = Annotated[
    NoSource | DataSource | ListSource | QuerySource, BeforeValidator(pick_by_type("source type", _SOURCES))
]


class Notify(Definition):
    when: Literal["error", "success", "finish"] = "finish"
    to: Annotated[list[str], BeforeValidator(_as_recipients, json_schema_input_type=str | list[str])] = Field(
        default=[], max_length=100, description="A list, or text with commas"
    )


@cache
def _zone_names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime"})  # which differs from machine to machine


def check_zone(name: str) -> str:
    if name not in _zone_names():
        meant = nearest(name, _zone_names())
        hint = f"did you mean {meant!r}?" if meant else "give an IANA name, such as 'Europe/Berlin'"
        raise ValueError(f"unknown time zone {name!r:.100}; {hint}")
    return name


class ScheduleTrigger(Definition):
    type: Literal["schedule"]
    frequency: Frequency | None = None
    cron: str | None = Field(default=None, max_length=500, description="Five fields, or such as `@daily`")
    starts_at: str | None = Field(default=None, description="ISO 8601; without an offset, in `timezone`")
    timezone: str = Field(default="UTC", description="An IANA name, such as Europe/Vienna")
    jitter: int = Field(
        default=0,
        ge=0,
        le=MOST_JITTER_S,
        description="Fires up to this many seconds late, by the same amount each time",
    )
    source: RunSource = Field(default=NoSource(type="none"), description="Where a run's items come from")
    batch_size: int = Field(default=1, ge=1, le=MOST_BATCH_SIZE, description="Items in each batch")
    input_as_list: bool = Field(default=False, description="The actions run once for all of a batch's items")
    wrap_up_job: JobName | None = Field(default=None, description="Runs after the run's last batch")
    next_job: JobName | None = Field(default=None, description="Starts when the run has ended")
    notify: Notify | None = None
    overlap: Literal["skip", "allow"] = Field(
        default="skip", description="Whether a run starts while another is unended"
    )
    catch_up: Literal["last", "none", "all"] = Field(
        default="last", description="Which of the times missed in downtime fire"
    )

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str | None) -> str | None:
        if cron is None:
            return None
        if (nickname := cron.strip().lower()).startswith("@"):
            if nickname not in CRON_NICKNAMES:
                raise ValueError(f"must have five fields, or be one of {', '.join(CRON_NICKNAMES)}, not {cron!r:.100}")
            return CRON_NICKNAMES[nickname]
        if len(cron.split()) != 5:
            raise ValueError(f"must have five fields (minute, hour, day of month, month, weekday), not {cron!r:.100}")
        try:
            next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
        except CronSimError as error:
            field = str(error).removeprefix("Bad ")
            raise ValueError(f"{cron!r:.100} never fires: its {field} is not valid, or never comes") from None
        except StopIteration:
            raise ValueError(f"{cron!r:.100} never fires: no date fits all of its fields") from None
        return cron

    @field_validator("starts_at")
    @classmethod
    def _check_start(cls, written: str | None) -> str | None:
        if written is not None:
            parse_moment(written)
        return written

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, name: str) -> str:
        return check_zone(name)

    @model_validator(mode="after")
    def _has_one_timing(self) -> Self:
        if self.frequency is None and self.cron is None:
            refuse({"frequency": "is required, unless cron is given; for a job that is only called, say ignore"})
        if self.frequency and self.cron:
            refuse({"cron": "cannot go with frequency; give one of them"})
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def starts_at_ms(self) -> int | None:
        return None if self.starts_at is None else self.moment_ms(parse_moment(self.starts_at))

    def local_start(self, default_ms: int) -> datetime:
        """The start in the schedule's zone.

        A time without an offset stays as written, even if a clock change skips it.
        """
        start = parse_moment(self.starts_at) if self.starts_at else datetime.fromtimestamp(default_ms / 1000, UTC)
        return start.astimezone(self.zone) if start.tzinfo else start.replace(tzinfo=self.zone)

    def moment_ms(self, moment: datetime) -> int:
        """A time without an offset is in the schedule's zone."""
        return to_ms(moment if moment.tzinfo else moment.replace(tzinfo=self.zone))

    def offset_ms(self, tenant: str, job: str) -> int:
        """How much later than its timing says this job fires. Every release must give the same answer."""
        share = int.from_bytes(sha256(f"{tenant}/{job}".encode()).digest()[:8])
        return share * self.jitter * 1000 >> 64

    @property
    def has_clock(self) -> bool:
        return self.frequency != "ignore" and not isinstance(self.source, DataSource)

    @property
    def timing(self) -> tuple[object, ...]:
        """All that decides when it fires, apart from `jitter`."""
        return self.has_clock, self.frequency, self.cron, self.starts_at, self.timezone

    @property
    def has_items(self) -> bool:
        return isinstance(self.source, ListSource | QuerySource)

    @property
    def items_per_batch(self) -> int:
        return self.batch_size if self.has_items else 1

    @property
    def has_elements(self) -> bool:
        return self.items_per_batch > 1 and not self.input_as_list


def parse_moment(written: str) -> datetime:
    try:
        moment = datetime.fromisoformat(written.strip())
    except ValueError:
        raise ValueError(f"must be an ISO 8601 time, such as 2030-01-31T09:00:00Z, not {written!r:.60}") from None
    if moment.year not in YEARS:
        raise ValueError(f"must be in a year from {YEARS.start} to {YEARS[-1]}, not {moment.year}")
    return moment
