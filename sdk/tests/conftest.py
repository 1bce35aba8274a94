"""One list of behaviours: each test here runs against both packages."""

import pytest

from support.packages import AsyncPythonPackage, PythonPackage, TypeScriptPackage


@pytest.fixture(params=["python", "python-async", "typescript"])
def package(request, ran, caplog, node):
    if request.param == "typescript":
        return TypeScriptPackage(ran, node)
    return {"python": PythonPackage, "python-async": AsyncPythonPackage}[request.param](ran, caplog)
