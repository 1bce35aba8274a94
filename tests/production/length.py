"""How long the seeded tests run, and from which seed."""

import os

SEED = os.environ.get("TWOKEY_TEST_SEED", "1")


def times(short: int, long: int) -> int:
    return long if os.environ.get("TWOKEY_TEST_LONG") == "1" else short
