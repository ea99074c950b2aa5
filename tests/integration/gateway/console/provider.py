"""An OpenID Connect provider on loopback, which can be told to issue faulty tokens."""

import threading
import uuid
from unittest import mock

import flask
import jinja2
import oidc_provider_mock
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from authlib.oidc.core import OpenIDCode
from joserfc import jws, jwt
from joserfc.jwk import RSAKey
from joserfc.util import json_b64encode
from werkzeug.serving import make_server

from hookline.model.values import load_json

OPERATORS = "platform"


def _own_key():
    key = flask.g.oidc_provider_mock_storage.jwk  # Authlib's kind in the mock's release for Python 3.11
    return key if isinstance(key, RSAKey) else RSAKey.import_key(key.as_dict(is_private=True))


# The mock's last release for Python 3.11 was written for an older Authlib. These give it what has since moved.
_BRIDGES = (
    mock.patch.multiple(
        FlaskOAuth2Request,
        create=True,
        redirect_uri=property(lambda request: request.payload.redirect_uri),
        data=property(lambda request: request.payload.data),
    ),
    mock.patch.multiple(
        OpenIDCode,
        resolve_client_private_key=lambda *_: _own_key(),
        get_client_claims=lambda _, client: {"iss": flask.request.host_url.rstrip("/"), "aud": [client.id]},
    ),
)


class Provider:
    def __init__(self):
        app = oidc_provider_mock.app(require_nonce=True)
        # Its own pages would load a style sheet from another host.
        page = '<link rel="icon" href="data:,">{% block content %}{% endblock %}'
        app.jinja_loader = jinja2.ChoiceLoader([jinja2.DictLoader({"_base.html": page}), app.jinja_loader])
        app.after_request(self._note_and_alter)
        self._app, self._server = app, make_server("127.0.0.1", 0, app, threaded=True)
        self._faults = {}
        self.requests = {}  # the parameters of the last one, by path
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {
            "HOOKLINE_OIDC_ISSUER": self.url,
            "HOOKLINE_OIDC_CLIENT_ID": "hookline",
            "HOOKLINE_OIDC_CLIENT_SECRET": "the-secret-of-the-client",
            "HOOKLINE_OIDC_OPERATOR_GROUPS": f"others, {OPERATORS}",
        }

    def __enter__(self):
        for bridge in _BRIDGES:
            bridge.start()
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for bridge in _BRIDGES:
            bridge.stop()

    def new_person(self, *groups, token=None, signature=None):
        """Their address. `token` replaces claims of their ID token, or with None removes them."""
        address = f"{uuid.uuid4().hex[:8]}@example.com"
        saved = self._app.test_client().put(f"/users/{address}", json={"email": address, "groups": groups})
        assert saved.status_code == 204
        self._faults[address] = token or {}, signature
        return address

    def _note_and_alter(self, response):
        self.requests[flask.request.path] = flask.request.values.to_dict()
        if response.is_json and "id_token" in (answer := response.json):
            issued = jws.extract_compact(answer["id_token"].encode())
            claims, header = load_json(issued.payload), issued.headers()
            changes, signature = self._faults[claims["sub"]]
            claims = {name: value for name, value in (claims | changes).items() if value is not None}
            token = jwt.encode(header, claims, RSAKey.generate_key() if signature == "foreign" else _own_key())
            if signature == "none":
                token = f"{json_b64encode(header | {'alg': 'none'}).decode()}.{token.split('.')[1]}."
            response.data = flask.json.dumps(answer | {"id_token": token})
        return response
