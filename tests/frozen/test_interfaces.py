"""Programs written against a release keep working."""

from frozen import command_line, openapi, sdk
from support.callers import Caller


def test_the_api_has_only_grown(release, server):
    today = openapi.snapshot(Caller(server).http.get(f"{server.url}/openapi.json").json())
    breaks = openapi.breaks(release.json("openapi.json"), today)
    assert not breaks, "\n".join(breaks)


def test_the_command_line_has_only_grown(release):
    breaks = command_line.breaks(release.json("command_line.json"), command_line.snapshot())
    assert not breaks, "\n".join(breaks)


def test_the_python_package_has_only_grown(release):
    breaks = sdk.breaks(release.json("sdk.json"), sdk.snapshot())
    assert not breaks, "\n".join(breaks)
