"""Behind nginx, with the configuration that the manual gives."""

import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from production.calls import CALL, spending
from production.port import Port
from production.secure import Certificate, SecurePerson
from support.server import PASSWORD, eventually

MANUAL = Path(__file__).parents[2] / "docs/deployment.md"


@pytest.fixture
def certificate(tmp_path):
    return Certificate(tmp_path)


@pytest.fixture
def admin(serve, certificate, tmp_path, cleanup):
    """Of a server whose `url` is that of nginx."""
    port = Port()
    cleanup.callback(port.close)
    url = f"https://127.0.0.1:{port.number}"
    server = serve("--public-url", url, config='trusted_proxies = ["127.0.0.1"]\n')
    block = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[0]
    for written, ours in {
        "listen 443 ssl": f"listen 127.0.0.1:{port.number} ssl",
        "/etc/twokey/fullchain.pem": certificate.chain,
        "/etc/twokey/privkey.pem": certificate.key,
        "http://127.0.0.1:7420": server.url,
    }.items():
        assert written in block
        block = block.replace(written, str(ours))
    server.url = url

    folders = (f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    user = "user root;" if os.getuid() == 0 else ""
    around = f"{user} daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}"
    (tmp_path / "nginx.conf").write_text(f"{around} http {{ access_log off; {' '.join(folders)}\n{block}}}")
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    nginx = cleanup.enter_context(subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]))
    cleanup.callback(nginx.kill)
    eventually(lambda: port.is_open() or nginx.poll() is not None, "nginx to start")
    assert nginx.poll() is None
    return SecurePerson(server, "admin", certificate)


@pytest.fixture
def through(admin, certificate, connect):
    return lambda caller=None, **options: connect(admin.server, caller, tls=certificate.trust, **options)


def test_the_stream_and_a_long_poll_pass_through(admin, through):
    agent = through(admin.agent())
    request = agent.post("requests/create", call=CALL).ok
    agent.send("requests/wait", {"id": request["id"], "timeout_seconds": 60})
    # Beats are so small that a buffer would hold them for minutes.
    with through(admin).beats() as beats:
        first = next(beats)
        admin.approve(request)
        assert any(beat["seq"] > first["seq"] for beat in itertools.islice(beats, 12))
    assert agent.receive().ok["state"] == "authorized"
    assert agent.post("requests/consume", **spending(request)).ok["outcome"] == "granted"


def test_cookies_origins_and_client_addresses(admin, through):
    browser = through(source_address=("127.0.0.2", 0))
    browser.headers |= {"Origin": admin.server.url, "X-Forwarded-For": "192.0.2.1"}
    cookie, *attributes = (
        browser.post("auth/login", username="admin", password=PASSWORD).headers["Set-Cookie"].split("; ")
    )
    assert {"Secure", "HttpOnly"} <= set(attributes)
    browser.headers["Cookie"] = cookie
    assert [each["address"] for each in browser.post("sign_ins/list").ok["items"] if each["current"]] == ["127.0.0.2"]
    browser.headers["Origin"] = "https://other.example"
    assert browser.post("sign_ins/list").status == 403


def test_a_body_of_8_mb_passes_through(admin, through):
    agent, call = through(admin.agent()), {"tool": "write", "arguments": {"text": "a" * 8_000_000}}
    request = agent.post("requests/create", call=call).ok
    admin.approve(request)
    assert agent.post("requests/consume", id=request["id"], call=call).ok["outcome"] == "granted"
