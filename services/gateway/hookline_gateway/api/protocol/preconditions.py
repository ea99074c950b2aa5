"""ETags, and the headers by which a write says what it expects to find (RFC 9110, section 13)."""

from typing import NamedTuple, Self

from starlette.datastructures import Headers

from hookline.model.errors import HooklineError


class VersionError(HooklineError):
    """The thing is not as If-Match or If-None-Match expects."""


def etag(version: int | str) -> dict[str, str]:
    """The header. A version number says nothing of the content, so it suits a secret too."""
    return {"ETag": f'"{version}"'}


class Precondition(NamedTuple):
    if_match: str | None = None
    if_none_match: str | None = None

    @classmethod
    def of(cls, headers: Headers) -> Self:
        return cls(*(",".join(headers.getlist(name)) if name in headers else None for name in _HEADERS))

    def check(self, thing: str, version: int | str | None) -> None:
        """`version` is None if there is no such thing."""
        now = f"there is no {thing}" if version is None else f'the {thing} has the ETag "{version}"'
        if self.if_match is not None and not _matches(self.if_match, version):
            raise VersionError(f"If-Match is {self.if_match or 'empty':.100}, but {now}")
        if self.if_none_match is not None and _matches(self.if_none_match, version):
            raise VersionError(f"If-None-Match is {self.if_none_match:.100}, but {now}")


UNCONDITIONAL = Precondition()
_HEADERS = ("if-match", "if-none-match")


def _matches(header: str, version: int | str | None) -> bool:
    # A proxy that compresses replies marks their ETag as weak.
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
    return version is not None and not tags.isdisjoint({"*", str(version)})
