"""The JSON Schema of definition files."""

from fastapi import Request, Response
from pydantic import RootModel

from hookline.file_schema import file_schema
from hookline.model.values import JsonObject, dump_json
from hookline_gateway.api.protocol.exchange import (
    Router,
    content,
    schema_of,
)
from hookline_gateway.gateway import gateway_of

router = Router(tags=["hooks"])


class FileSchema(RootModel[JsonObject]):
    """A JSON Schema."""


@router.get("/schema", responses={200: content({"application/json": schema_of(FileSchema)})})
async def get_file_schema(request: Request) -> Response:
    """With this installation's action types. It takes no key: an editor sends none, and no tenant is in it."""
    state = request.app.state
    if not hasattr(state, "file_schema"):
        state.file_schema = dump_json(file_schema(gateway_of(request).runtime.catalogs.types))
    return Response(state.file_schema, media_type="application/json")
