"""A WebAuthn authenticator in software, so that the instance holds a passkey that tests can use."""

import base64
import hashlib
import json
import uuid

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from frozen.release import PUBLIC_URL
from support.callers import Json

PRESENT_AND_VERIFIED, HAS_KEY = 0x05, 0x40


def _text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _client_data(ceremony: str, challenge: Json) -> bytes:
    fields = {"type": f"webauthn.{ceremony}", "challenge": challenge["options"]["challenge"], "origin": PUBLIC_URL}
    return json.dumps(fields).encode()


def _authenticator_data(flags: int) -> bytes:
    # Like a synced passkey, it keeps no count of its uses.
    return hashlib.sha256(b"localhost").digest() + bytes([flags]) + bytes(4)


class Passkey:
    def __init__(self, seed: str) -> None:
        digest = hashlib.sha256(seed.encode()).digest()
        self._key = ec.derive_private_key(int.from_bytes(digest[:31]), ec.SECP256R1())
        self._id = hashlib.sha256(digest).digest()[:16]

    def register(self, challenge: Json) -> Json:
        point = self._key.public_key().public_numbers()
        # CBOR: {kty: EC2, alg: ES256, crv: P-256, x, y}, within {fmt: "none", attStmt: {}, authData}.
        key = bytes.fromhex(f"a5 0102 0326 2001 215820{point.x:064x} 225820{point.y:064x}")
        data = _authenticator_data(PRESENT_AND_VERIFIED | HAS_KEY) + bytes(16) + b"\0\x10" + self._id + key
        attestation = b"\xa3\x63fmt\x64none\x67attStmt\xa0\x68authData\x58" + bytes([len(data)]) + data
        return self._touch(challenge, clientDataJSON=_client_data("create", challenge), attestationObject=attestation)

    def sign(self, challenge: Json, user_id: str) -> Json:
        client, data = _client_data("get", challenge), _authenticator_data(PRESENT_AND_VERIFIED)
        signature = self._key.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        user = uuid.UUID(user_id).bytes
        return self._touch(
            challenge, clientDataJSON=client, authenticatorData=data, signature=signature, userHandle=user
        )

    def _touch(self, challenge: Json, **response: bytes) -> Json:
        credential = {"id": _text(self._id), "rawId": _text(self._id), "type": "public-key"}
        encoded = {name: _text(value) for name, value in response.items()}
        return {"state": challenge["state"], "credential": credential | {"response": encoded}}
