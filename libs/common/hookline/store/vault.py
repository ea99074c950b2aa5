"""Encrypts secrets, and the values made from them, with a key derived from HOOKLINE_SECRET_KEY."""

import base64
import hashlib
import json
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hookline.model.errors import HooklineError
from hookline.model.values import Json, dump_json

_NONCE_BYTES = 12


class SealError(HooklineError):
    pass


class Vault:
    """A sealed value reads `{key id}:{base64 of nonce and AES-GCM text}`, and opens for its own tenant only."""

    def __init__(self, secret_key: str) -> None:
        key = HKDF(SHA256(), length=32, salt=None, info=b"hookline vault 1").derive(secret_key.encode())
        self._key_id = hashlib.sha256(key).hexdigest()[:8]
        self._cipher = AESGCM(key)

    def seal(self, tenant: str, value: Json) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        encrypted = self._cipher.encrypt(nonce, dump_json(value).encode(), tenant.encode())
        return f"{self._key_id}:{base64.b64encode(nonce + encrypted).decode()}"

    def open(self, tenant: str, sealed: str) -> Json:
        content = base64.b64decode(sealed.partition(":")[2])
        try:
            return json.loads(self._cipher.decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], tenant.encode()))
        except InvalidTag:
            raise SealError("a secret was encrypted with another HOOKLINE_SECRET_KEY, and cannot be read") from None
