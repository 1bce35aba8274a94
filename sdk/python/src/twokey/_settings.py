"""How to reach Twokey, and what to say in every request."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, replace

from ._refusals import Unavailable

VERSION = "0.2.0"


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True, kw_only=True)
class Settings:
    url: str | None = None
    key: str | None = field(default=None, repr=False)
    domain: str | None = None
    environment: str | None = None
    on_behalf_of: str | None = None
    ttl_seconds: int | None = None
    timeout_seconds: int | None = None
    retry_seconds: float = 4.0
    unattended: bool = False

    def resolved(self) -> "Settings":
        """Reads the environment for each call, because decorators run before a program has loaded it."""
        url = self.url or os.environ.get("TWOKEY_URL") or "http://127.0.0.1:7420"
        # With the environment's key in its place, the call would be another agent's.
        if self.key is not None and not self.key.strip():
            raise Unavailable.because("the key that was given is empty")
        key = (self.key or os.environ.get("TWOKEY_KEY", "")).strip()
        if not key:
            raise Unavailable.because("TWOKEY_KEY is not set")
        # httpx would refuse it too, but quote it in the error, which the model reads.
        if not (key.isascii() and key.isprintable()):
            raise Unavailable.because("TWOKEY_KEY is not a key")
        if not url.startswith(("http://", "https://")):
            raise Unavailable.because("TWOKEY_URL must start with http:// or https://")
        domain = self.domain or os.environ.get("TWOKEY_DOMAIN", "").strip() or None
        environment = self.environment or os.environ.get("TWOKEY_ENVIRONMENT", "").strip() or None
        return replace(self, url=url.rstrip("/"), key=key, domain=domain, environment=environment)

    def source(self, name: str) -> dict[str, str]:
        """Allowances outlive a restart or a new key, but no other change of configuration."""
        return {"id": f"twokey-python/{name}", "generation": digest(VERSION, asdict(replace(self, key=None)))}
