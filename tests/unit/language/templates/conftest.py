import pytest

from hookline.language.templates import Exposed, Renderer, note_secret
from hookline.model.limits import Limits


class SiteData(Exposed):
    __slots__ = ()
    exposed = {"get": "read"}
    hidden = "not for templates"

    def read(self, key):
        if key != "token":
            return None
        note_secret()
        return "hunter2"


@pytest.fixture(scope="session")
def renderer():
    """Makes a renderer: keyword arguments are its names."""

    def make(files=None, limits=None, on_warning=None, **names):
        return Renderer({"siteData": SiteData(), **names}, files or {}, limits or Limits(), on_warning)

    return make
