"""The base of every document that users write, and the errors that it gives them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from hookline.model.errors import Fault, InvalidError
from hookline.model.values import Json, JsonObject

NOT_BOTH = ", not both "  # in the fault of two settings that exclude each other
_MOST_COMPARED = 1_000


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_settings(cls, written: object, info: ValidationInfo) -> object:
        if isinstance(written, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            if unknown := [str(key) for key in written if key not in known]:
                refusals = {key: unknown_choice("setting", key, known) for key in unknown}
                refuse(refusals | dict(cls._faults_of_known_settings(written, known, info.context)))
        return written

    @classmethod
    def _faults_of_known_settings(cls, written: JsonObject, known: list[str], context: object) -> list[Fault]:
        """The faults of the known settings.

        A misspelt setting is read as the one that was meant, so that that one is not also reported as missing.
        """
        misspelt = ((nearest(key, known), value) for key, value in written.items() if key not in known)
        meant = {name: value for name, value in misspelt if name and name not in written}
        try:
            parse_definition(cls, meant | {name: written[name] for name in known if name in written}, context)
        except InvalidError as error:
            return [fault for fault in error.faults if fault.path.partition(".")[0] not in meant]
        return []

    def settings(self) -> Iterator[tuple[str, object]]:
        """Each setting, by the name that users write."""
        for name, field in type(self).model_fields.items():
            yield field.alias or name, getattr(self, name)

    def require_one_of(self, *names: str, optional: bool = False) -> None:
        given = [name for name in names if name in self.model_fields_set and getattr(self, name) is not None]
        if len(given) > 1 or not (given or optional):
            written = {name: type(self).model_fields[name].alias or name for name in names}
            excess = f"{NOT_BOTH}{written[given[0]]} and {written[given[1]]}" if given else ""
            raise ValueError(
                f"give {'at most' if optional else 'exactly'} one of {', '.join(written.values())}{excess}"
            )


D = TypeVar("D", bound=BaseModel)


def is_own_key(key: str) -> bool:
    """Whether a top-level key is the writer's own and no setting. Such keys are a place for YAML anchors."""
    return key.startswith("x-")


def parse_definition(kind: type[D], written: Json, context: object = None) -> D:
    try:
        return kind.model_validate(written, context=context)
    except ValidationError as error:
        raise InvalidError([to_fault(details) for details in error.errors(include_url=False)]) from None


def to_fault(details: ErrorDetails) -> Fault:
    path = ".".join(str(part) for part in details["loc"] if part != "")
    if details["type"] in ("model_type", "dict_type"):
        return Fault(path, "must be a mapping")
    if details["type"] == "missing":
        return Fault(path, "is required")
    message = details["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if details["type"] != "value_error" and isinstance(came := details["input"], int | float | str):
        message += f", not {came!r:.60}"
    return Fault(path, message)


def refuse(messages: Mapping[str, str]) -> NoReturn:
    """Fail the validation in progress, with a message for each path below the value being validated."""
    errors = [
        InitErrorDetails(
            type=PydanticCustomError("refused", "{why}", {"why": _safe(why)}), loc=(_safe(at),), input=None
        )
        for at, why in messages.items()
    ]
    raise ValidationError.from_exception_data("definition", errors)


def _safe(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # pydantic's errors cannot hold a lone surrogate


def nearest(came: object, known: Iterable[str]) -> str | None:
    """The known name that is most like the one that came, if any is close."""
    return next(iter(get_close_matches(str(came)[:100], list(islice(known, _MOST_COMPARED)), n=1)), None)


def unknown_choice(what: str, came: object, known: Collection[str]) -> str:
    if meant := nearest(came, known):
        return f"unknown {what} {came!r:.100}; did you mean {meant!r}?"
    return f"unknown {what} {came!r:.100}; the known ones are {', '.join(known)}"


def pick_by_type(what: str, kinds: Mapping[str, type[D]]) -> Callable[[object, ValidationInfo], Any]:
    """A validator that chooses the class by `type`. Unlike a tagged union, it adds nothing to an error's path."""

    def pick(written: object, info: ValidationInfo) -> D:
        if not isinstance(written, dict):
            raise ValueError("must be a mapping with a type")
        if "type" not in written:
            refuse({"type": f"is required: one of {', '.join(kinds)}"})
        if not isinstance(tag := written["type"], str) or tag not in kinds:
            refuse({"type": unknown_choice(what, tag, kinds)})
        return kinds[tag].model_validate(written, context=info.context)

    return pick
