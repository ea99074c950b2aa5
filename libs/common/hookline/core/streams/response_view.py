"""What templates see of a response whose body gave no data."""

from typing import Any

from hookline.adapters.http.responses import NOT_TEXT, claims_data, why_no_items
from hookline.language.templates.exposed import Unplaceable
from hookline.language.templates.render import current
from hookline.model.values import JsonObject


class UnparsedResponse(dict[str, Any]):
    """The result as it is, except that a null which is asked for by name does not pass for an empty body."""

    __slots__ = ("_action",)

    def __init__(self, result: JsonObject, action: str) -> None:
        super().__init__(result)
        self._action = action

    def get(self, key: str, default: Any = None) -> Any:
        if key == "responseBody" and self[key] is None:
            return Unplaceable(
                f"responseBody cannot be placed, as the response {NOT_TEXT}; "
                f"keep its bytes as a file, by a create_file action with source: {self._action}"
            )
        # Of a body that says it is JSON or XML, its own action has warned.
        if key == "responseData" and not claims_data(self) and why_no_items(self, current.render.limits):
            current.render.warn(f"responseData is null, as the response of {self._action!r} is not JSON or XML")
        return super().get(key, default)
