"""A text column that is compressed on PostgreSQL, whose own compression skips rows under 2 KB: most of the log."""

import zstandard
from sqlalchemy import Dialect, LargeBinary, Text, TypeDecorator

# What most rows have in common. Stored rows cannot be read without it, so not one byte of it may ever change.
# Rows compressed with it carry no dictionary id. A later dictionary must write one, so that they can be told apart.
_DICTIONARY = zstandard.ZstdCompressionDict(
    b'"change":{"kinds":["created","updated","published"],"record":{"id":"","entity":"","data":{"name":"","email":"'
    b'"},"published":true,"version":1,"created_at":"20","updated_at":"20"},"previous":{"id":"hookline.record.'
    b'"trigger":"web","type":"hookline.web.request","request":{"job":"","method":"POST","path":"/","params":{},'
    b'"query":{},"headers":{"host":"","user-agent":"","accept":"*/*","accept-encoding":"gzip, deflate",'
    b'"caller":{"job":"","batch":"","action":""},"chain":[""],"trigger":"manual","type":"hookline.job.run",'
    b'"parent_span":"","status":"error","error":{"action":"","message":"","Authorization":"***","sealed":"'
    b'{"entry":"element.created","at":1,"job_version":1,"index":1,"item":{"id":"","v":1}\n'
    b'{"event":{"message":"event","tenant":"","actor":"admin"},"matches":[{"job":"","batch":""}],"v":1}'
    b'{"entry":"batch.created","at":1,"job":"","job_version":1,"event":{"message":"event","tenant":"",'
    b'"trigger":"event","type":"","at":1,"trace_id":"","id":"","data":{"","source":"/"},"checked":true,"v":1}\n'
    b'{"entry":"started","at":1,"v":1}\n'
    b'{"entry":"action.started","at":1,"action":"","type":"http_request","process":"","request":{"method":"POST",'
    b'"url":"https://","headers":{"Content-Type":"application/json","Idempotency-Key":"","traceparent":"00-'
    b'-01"},"body":"{\\"\\":\\"\\",\\"\\"}"},"v":1}\n'
    b'{"entry":"action.ended","at":1,"action":"","type":"http_request","status":"success","result":{'
    b'"responseCode":200,"responseHeaders":{"content-type":"application/json; charset=utf-8","content-length":"",'
    b'"connection":"keep-alive","date":" GMT","server":""},"responseData":{"":""},"responseBody":"{\\""},"v":1}\n'
    b'{"entry":"action.ended","at":1,"action":"","type":"render_template","status":"success","result":{"content":"'
    b'"},"v":1}\n{"entry":"ended","at":1,"status":"success","v":1}',
    dict_type=zstandard.DICT_TYPE_RAWCONTENT,
)
_compressor = zstandard.ZstdCompressor(level=1, dict_data=_DICTIONARY)
_decompressor = zstandard.ZstdDecompressor(dict_data=_DICTIONARY)


def compress(text: str) -> bytes:
    return _compressor.compress(text.encode())


def expand(stored: bytes | str) -> str:
    """A `Compressed` column's value, as a `Bulk` returns it from either database."""
    return stored if isinstance(stored, str) else _decompressor.decompress(stored).decode()


class Zstandard(TypeDecorator[str]):
    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return None if value is None else compress(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else expand(value)


Compressed = Text().with_variant(Zstandard(), "postgresql")
