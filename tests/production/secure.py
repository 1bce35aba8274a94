"""Callers over TLS."""

import ssl
from pathlib import Path

import httpx

from support.callers import Caller, Person
from support.certificates import Authority
from support.server import PASSWORD, Server


class Certificate:
    """For 127.0.0.1, from an authority of its own, in two files."""

    def __init__(self, folder: Path) -> None:
        authority = Authority(folder)
        authority.server()
        self.authority, self.chain, self.key = authority.file, folder / "chain.pem", folder / "key.pem"
        key, begin, certificate = (folder / "server.pem").read_text().partition("-----BEGIN CERTIFICATE")
        self.key.write_text(key)
        self.chain.write_text(begin + certificate)
        self.options = ["--tls-cert", self.chain, "--tls-key", self.key]
        self.trust = ssl.create_default_context(cafile=self.authority)
        # The tests' certificates have no key identifiers.
        self.trust.verify_flags &= ~ssl.VERIFY_X509_STRICT


class SecurePerson(Person):
    def __init__(self, server: Server, username: str, certificate: Certificate) -> None:
        Caller.__init__(self, server)
        self.username = username
        self.http = httpx.Client(timeout=70, verify=certificate.trust, trust_env=False)
        self.api("auth/login", username=username, password=PASSWORD)
