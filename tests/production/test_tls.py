"""`--tls-cert` and `--tls-key`."""

import json
import socket
import ssl
import subprocess

import pytest

from production.secure import Certificate, SecurePerson
from production.wire import identity
from support.machine import Machine
from support.server import eventually


@pytest.fixture
def certificate(tmp_path):
    return Certificate(tmp_path)


def test_http_2_with_a_secure_cookie_and_the_origin_check(serve, certificate):
    # With another public URL, only the request's own address can vouch for the origin.
    server = serve(*certificate.options, "--public-url", "https://twokey.example")
    admin = SecurePerson(server, "admin", certificate)
    assert [cookie.secure for cookie in admin.http.cookies.jar] == [True]

    def curl(origin):
        headers = ["-H", f"Cookie: {identity(admin)['Cookie']}", "-H", f"Origin: {origin}"]
        options = ["-qsS", "--noproxy", "*", "--cacert", certificate.authority, "-w", "\n%{http_version} %{http_code}"]
        # No body: a refusal that overtakes one resets the stream, which older curls report as an error.
        command = ["curl", *options, *headers, "-X", "POST", f"{server.url}/api/v1/users/list"]
        return subprocess.check_output(command, text=True, timeout=60).rsplit("\n", 1)

    body, status = curl(server.url)
    assert (status, json.loads(body)["items"][0]["username"]) == ("2 200", "admin")
    for origin in ["https://other.example", server.url.replace("https", "http")]:
        assert curl(origin)[1] == "2 403"


def test_exec_trusts_the_authority_in_ssl_cert_file(serve, certificate, tmp_path, cleanup):
    admin = SecurePerson(serve(*certificate.options), "admin", certificate)
    machine = Machine(tmp_path, admin.agent())
    cleanup.callback(machine.close)
    job = machine.start("exec", "--", "echo", "ran", SSL_CERT_FILE=str(certificate.authority))
    [request] = eventually(lambda: admin.api("requests/list")["items"], "a request")
    assert request["url"].startswith(admin.server.url)
    admin.approve(request)
    assert (job.result().code, job.out) == (0, "ran\n")

    untrusting = machine.run("exec", "--", "echo", "ran")
    assert (untrusting.code != 0, untrusting.out) == (True, "")
    assert len(admin.api("requests/list")["items"]) == 1


def test_renewed_files_are_picked_up(serve, certificate, tmp_path_factory, connect):
    server, renewed = serve(*certificate.options), Certificate(tmp_path_factory.mktemp("renewed"))

    def status(trusted):
        return connect(server, tls=trusted.trust).post("requests/list").status

    certificate.chain.write_bytes(renewed.chain.read_bytes())
    assert status(certificate) == 401
    assert "keeping the certificate in use" in server.log.read_text()
    certificate.key.write_bytes(renewed.key.read_bytes())
    assert status(renewed) == 401
    with pytest.raises(ssl.SSLCertVerificationError):
        status(certificate)


@pytest.mark.parametrize("protocol", [None, "h2", "http/1.1"])
def test_a_silent_client_is_dropped(serve, certificate, cleanup, protocol):
    server = serve(*certificate.options, config="[limits]\nclient_seconds = 2\n")
    client = cleanup.enter_context(socket.create_connection(("127.0.0.1", server.port.number), timeout=30))
    if protocol:
        certificate.trust.set_alpn_protocols([protocol])
        client = cleanup.enter_context(certificate.trust.wrap_socket(client, server_hostname="127.0.0.1"))
        assert client.selected_alpn_protocol() == protocol
    while client.recv(4096):
        pass
    assert server.process.poll() is None


def test_bad_files_are_named(prepare, certificate, tmp_path, tmp_path_factory):
    chain, key, other = certificate.chain, certificate.key, Certificate(tmp_path_factory.mktemp("other"))
    missing = tmp_path / "missing.pem"
    for files, reason in [
        ((missing, key), f"cannot read {missing}"),
        ((key, key), f"{key} holds no PEM certificate"),
        ((chain, chain), f"{chain} holds no unencrypted PEM key"),
        ((chain, other.key), f"{other.key} is no usable key for {chain}"),
    ]:
        assert reason in prepare("--tls-cert", files[0], "--tls-key", files[1]).refusal()
    assert "needs both --tls-cert and --tls-key" in prepare("--tls-cert", chain).refusal()
    assert "must start with https://" in prepare(*certificate.options, "--public-url", "http://a.example").refusal()
