"""A real broker with every kind of guard, and the OAuth server that it trusts."""

import base64
import json
import time
from urllib.parse import parse_qs

from joserfc import jwt
from joserfc.jwk import RSAKey

from hookline.adapters.settings.kafka import LEAST_REQUEST_BYTES
from local_cluster.kafka import Kafka
from local_cluster.ports import free_port
from tests.support.buses import settings_for
from tests.support.certificates import write_certificate
from tests.support.recorder import Answer

PASSWORD = "the-right-password"


class Issuer:
    """Gives signed tokens for client credentials. A token's audience is the scope that was asked for."""

    def __init__(self, recorder):
        self.key = RSAKey.generate_key(2048, {"kid": "one", "use": "sig", "alg": "RS256"})
        self._recorder = recorder

    def url(self, path="/token", lifetime_s=3600):
        def answer(request):
            form = parse_qs(request.body.decode())
            pair = base64.b64encode(f"hookline:{PASSWORD}".encode()).decode()
            if request.headers["Authorization"] != f"Basic {pair}" or form["grant_type"] != ["client_credentials"]:
                return Answer(401, {"error": "invalid_client"})
            now = int(time.time())
            claims = {"sub": "hookline", "iss": "tests", "aud": form["scope"], "iat": now, "exp": now + lifetime_s + 1}
            token = jwt.encode({"alg": "RS256", "kid": "one"}, claims, self.key)
            return Answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": lifetime_s})

        return self._recorder.on(path, answer)

    def count_asked(self, path):
        return len(self._recorder.received(path))


class GuardedKafka(Kafka):
    """Beside the open listener, one for each protocol that guards. TLS demands a client certificate.

    Like Event Hubs, it closes a connection that sends a large request. Like MSK, it closes one whose token has expired.
    """

    def __init__(self, folder, issuer):
        self.issuer = issuer
        self._certificate, self._identity = write_certificate(folder)
        self._keys = folder / "jwks.json"
        self._keys.write_text(json.dumps({"keys": [issuer.key.as_dict(private=False)]}))
        self.guarded = {protocol: f"127.0.0.1:{free_port()}" for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
        security = "org.apache.kafka.common.security"
        scram = f"{security}.scram.ScramLoginModule required;"
        logins = {
            "sasl_ssl.plain": f'{security}.plain.PlainLoginModule required user_hookline="{PASSWORD}";',
            "sasl_ssl.scram-sha-256": scram,
            "sasl_ssl.scram-sha-512": scram,
            "sasl_ssl.oauthbearer": f"{security}.oauthbearer.OAuthBearerLoginModule required;",
            "sasl_plaintext.scram-sha-512": scram,
        }
        protocols = ["CLIENTS:PLAINTEXT", "CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in self.guarded)]
        properties = {
            "socket.request.max.bytes": str(LEAST_REQUEST_BYTES),
            "listener.security.protocol.map": ",".join(protocols),
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": "3600000",
            "listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class": (
                f"{security}.oauthbearer.OAuthBearerValidatorCallbackHandler"
            ),
            "sasl.oauthbearer.jwks.endpoint.url": self._keys.as_uri(),
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.expected.issuer": "tests",
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_ssl.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self._identity),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self._certificate),
        } | {f"listener.name.{place}.sasl.jaas.config": login for place, login in logins.items()}
        listeners = [f"{protocol}://{address}" for protocol, address in self.guarded.items()]
        super().__init__(folder, properties, listeners, scram_passwords={"hookline": PASSWORD})

    def prepare(self):
        java, *arguments = (command := super().prepare()).arguments
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self._keys.as_uri()}"
        return command._replace(arguments=[java, allowed, *arguments])

    def access(self, protocol, mechanism):
        """The settings that get in."""
        tls = {"tls": True, "tls_ca_file": self._certificate, "tls_cert_file": self._identity}
        sasl = {"sasl_mechanism": mechanism, "sasl_username": "hookline", "sasl_password": PASSWORD}
        if mechanism == "OAUTHBEARER":
            sasl |= {"oauth_token_url": self.issuer.url(), "oauth_scope": "kafka", "oauth_extensions": "pool=a,zone=b"}
        return {"servers": self.guarded[protocol], **(tls if "SSL" in protocol else {}), **(sasl if mechanism else {})}

    def settings(self, protocol, mechanism, **changes):
        return settings_for(**self.access(protocol, mechanism) | {"max_request_bytes": LEAST_REQUEST_BYTES} | changes)
