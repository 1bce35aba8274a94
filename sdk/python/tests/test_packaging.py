import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
EXTRAS = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]


@pytest.mark.parametrize("line", sorted({*PROJECT["dependencies"], *EXTRAS}))
def test_a_dependency_may_be_the_tested_release_or_a_later_minor_one(line):
    requirement = Requirement(line)
    tested = Version(version(requirement.name))
    assert tested in requirement.specifier
    assert Version(f"{tested.major}.{tested.minor + 100}") in requirement.specifier
