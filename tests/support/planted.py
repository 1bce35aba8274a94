"""Made-up secrets, put together at run time so that no scanner takes a test for a leak."""

import secrets
import string


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(length))


def github_token() -> str:
    return "gh" + "p_" + "aZ3" + _random(33)


def github_mask(token: str) -> str:
    return f"\u2039GitHub-token…{token[-4:]}\u203a"


def password() -> str:
    """Only the name of its argument shows it to be a secret."""
    return "horse" + _random(15)


def shows(text: str, secret: str) -> bool:
    """Whether the text has the secret's start, or more of its end than a mask leaves."""
    return secret[:12] in text or secret[-10:] in text
