"""A test, as it is written. An unknown key is refused, so that a slip cannot make a test that checks nothing."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hookline.model.definition import Definition
from hookline.model.errors import CODE_FORMAT
from hookline.model.events import Change
from hookline.model.gates import MOST_IN_GROUP
from hookline.model.times import MOST_WAIT_S
from hookline.model.triggers import Method
from hookline.model.values import Json, JsonObject, dump_json

TRIGGER_SETTINGS = ("event", "record", "request", "operation", "schedule", "run")

EndStatus = Literal["success", "error", "skipped", "cancelled", "waiting", "running"]


def _check_time(written: str) -> str:
    try:
        if not 1971 <= datetime.fromisoformat(written).year < 2100:
            raise ValueError
    except ValueError:
        raise ValueError(
            f"must be a time from 1971 to 2099, such as 2030-01-31T09:00:00Z, not {written!r:.60}"
        ) from None
    return written


def _as_text(written: object) -> object:
    """An id or a header that YAML reads as a number."""
    return dump_json(written) if isinstance(written, int | float) else written


Text = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
Moment = Annotated[str, AfterValidator(_check_time)]


class GivenData(Definition):
    data: Json = None


class GivenEvent(GivenData):
    type: str | None = None  # by default, the trigger's
    attributes: JsonObject = {}


class LaterEvent(GivenData):
    type: str
    after: int = Field(default=0, ge=-MOST_WAIT_S, le=MOST_WAIT_S, description="Seconds after the start, or before it")


class GivenChange(Definition):
    event: Change | None = None  # by default `updated` if there is a `previous`, and otherwise `created`
    entity: str | None = None
    id: Text = "1"
    data: JsonObject
    previous: JsonObject | None = None
    published: bool = True
    imported: bool = Field(default=False, alias="import")


class Message(Definition):
    headers: dict[str, Text] = {}
    json_body: Json = Field(default=None, alias="json")
    body: str | None = None


class GivenRequest(Message):
    method: Annotated[Method, BeforeValidator(lambda method: str(method).upper(), str)] | None = None
    path: str | None = None
    query: dict[str, Text | list[Text]] = {}
    form: dict[str, Text | list[Text]] | None = None
    file: str | None = None
    base64: str | None = None

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self.require_one_of("json_body", "form", "body", "file", "base64", optional=True)
        return self


class GivenMember(Definition):
    event: GivenEvent | None = None
    record: GivenChange | None = None
    request: GivenRequest | None = None
    operation: GivenData | None = None

    @model_validator(mode="after")
    def _has_one_trigger(self) -> Self:
        self.require_one_of(*type(self).model_fields)
        return self


class GivenRecord(Definition):
    id: Text | None = None
    data: JsonObject
    published: bool = True


class GivenFile(Definition):
    content: str | None = None
    base64: str | None = None
    file: str | None = None  # beside the test

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("content", "base64", "file")
        return self


class CannedResponse(Message):
    action: str | None = None
    url: str | None = None
    method: str | None = None
    times: int = Field(default=1, ge=1, le=10_000)
    status: int = Field(default=200, ge=100, le=599)
    base64: str | None = None
    file: str | None = None
    error: str | None = None  # no response comes
    code: str | None = Field(default=None, pattern=f"^{CODE_FORMAT.pattern}$", description="The error's code")
    result: Json = None  # of an agent or an extension
    escalate: str | None = None  # an agent hands over, for this reason

    @model_validator(mode="after")
    def _is_one_answer(self) -> Self:
        if self.action is None and self.url is None:
            raise ValueError("give action or url, to say which call this answers")
        self.require_one_of("json_body", "body", "base64", "file", "error", "result", "escalate", optional=True)
        if self.code is not None and self.error is None:
            raise ValueError("code is the code of an error, so give error too")
        return self


class GivenApproval(Definition):
    action: str
    approved: bool = True
    data: Json = None
    comment: str | None = None
    by: str | None = Field(default=None, description="Who answers: a key's name, or an address")


class _Acted(Definition):
    job: Json = None
    action: Json = None


class _Sent(Definition):
    headers: Json = None
    json_body: Json = Field(default=None, alias="json")
    form: Json = None
    body: Json = None


class ExpectedRequest(_Acted, _Sent):
    method: Json = None
    url: Json = None
    query: Json = None
    file: Json = None
    multipart: Json = None
    call: Json = None


class ExpectedReply(_Sent):
    status: Json = None


class ExpectedMail(_Acted):
    to: Json = None
    cc: Json = None
    bcc: Json = None
    reply_to: Json = None
    sender: Json = Field(default=None, alias="from")
    subject: Json = None
    format: Json = None
    body: Json = None
    attachments: Json = None


class ExpectedWrite(_Acted):
    type: Literal["create", "update", "delete"] | None = None
    entity: Json = None
    id: Text | None = None
    data: Json = None
    fire_events: bool | None = None


class ExpectedFile(_Acted):
    name: Json = None
    content_type: Json = None
    size: Json = None
    sha256: Json = None
    content: Json = None


class ExpectedEvent(_Acted):
    type: Json = None
    subject: Text | JsonObject | None = None
    topic: Json = None
    key: Text | JsonObject | None = None
    data: Json = None


class ExpectedError(Definition):
    action: Json = None
    message: Json = None
    code: Json = None


class ExpectedVerdict(Definition):
    status: Literal["accepted", "rejected", "deferred"] | None = None
    reason: Json = None
    redirect: Json = None


class ExpectedBatch(Definition):
    job: Json = None
    status: EndStatus | None = None
    error: ExpectedError | None = None
    data: Json = None
    labels: JsonObject = {}
    output: Json = None


def _members(written: object) -> object:
    """Unwraps `$contains`, so that its members are validated as those of a whole list are."""
    if not isinstance(written, dict) or written.keys() != {"$contains"}:
        return written
    return some if isinstance(some := written["$contains"], list) else [some]


def _or_some(member: Any) -> BeforeValidator:
    return BeforeValidator(_members, list[member] | dict[Literal["$contains"], member | list[member]])


class Expected(Definition):
    matched: bool = True
    reason: Json = None
    labels: JsonObject = {}
    status: EndStatus = "success"
    error: ExpectedError | None = None
    output: Json = None
    verdict: ExpectedVerdict | None = None
    reply: ExpectedReply | None = None
    actions: dict[str, EndStatus | None] = {}
    results: JsonObject = {}
    requests: Annotated[list[ExpectedRequest], _or_some(ExpectedRequest)] = []
    mail: Annotated[list[ExpectedMail], _or_some(ExpectedMail)] = []
    writes: Annotated[list[ExpectedWrite], _or_some(ExpectedWrite)] = []
    files: Annotated[list[ExpectedFile], _or_some(ExpectedFile)] = []
    emitted: Annotated[list[ExpectedEvent], _or_some(ExpectedEvent)] = []
    batches: Annotated[list[ExpectedBatch], _or_some(ExpectedBatch)] = []

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("is empty; say what is expected, such as status: success")
        return self


class JobTest(Definition):
    name: str = Field(min_length=1, max_length=500)
    job: str | None = Field(default=None, description="Needed if the folder has several")
    now: Moment = Field(default="2030-01-01T09:00:00Z", description="The time at the start")
    wait: int | None = Field(default=None, ge=0, le=MOST_WAIT_S, description="Seconds to let pass")
    site_data: JsonObject = {}
    records: dict[str, list[GivenRecord]] = Field(default={}, description="By entity")
    files: dict[str, GivenFile] = {}
    event: GivenEvent | None = None
    record: GivenChange | None = None
    request: GivenRequest | None = None
    operation: GivenData | None = None
    schedule: GivenData | None = None
    run: GivenData | None = None
    group: list[GivenMember] = Field(default=[], max_length=MOST_IN_GROUP - 1, description="The batch's further events")
    responses: list[CannedResponse] = Field(default=[], description="What the job's calls get")
    events: list[LaterEvent] = Field(default=[], max_length=1_000, description="For waits, and for `cancel_on`")
    approvals: list[GivenApproval] = Field(default=[], description="What people answer")
    expect: Expected = Field(description="Only what is written is checked")

    @model_validator(mode="after")
    def _has_one_trigger(self) -> Self:
        self.require_one_of(*TRIGGER_SETTINGS)
        if self.group and (self.run or self.schedule):
            raise ValueError("group cannot go with run or schedule: only events are gathered")
        return self

    @model_validator(mode="before")
    @classmethod
    def _fill_bare_trigger(cls, written: object) -> object:
        """`run:` with nothing after it is a run without data."""
        if not isinstance(written, dict):
            return written
        return written | {name: {} for name in TRIGGER_SETTINGS if name in written and written[name] is None}
