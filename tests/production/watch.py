"""What tells of a server's health: its metrics, read with Prometheus's own parser, and the console's banner."""

import html
import re

import httpx
from prometheus_client.openmetrics.parser import text_string_to_metric_families

METRICS = ["--metrics-listen", "127.0.0.1:0"]


def address(server):
    return server.says(r"Metrics are at (\S+)\n")[1]


def total(server, name, **labels):
    """None if there is no such sample."""
    response = httpx.get(address(server), timeout=60, trust_env=False)
    assert response.headers["Content-Type"].startswith("application/openmetrics-text")
    samples = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    values = [each.value for each in samples if each.name == f"twokey_{name}" and labels.items() <= each.labels.items()]
    return sum(values) if values else None


def banner(person, page="account"):
    """The text that a page shows about failing background work."""
    response = person.http.get(f"{person.server.url}/{page}")
    assert response.status_code == 200, response.text
    [inside] = re.findall(r'<div class="troubles">(.*?)</div>', response.text, re.DOTALL)
    return html.unescape(re.sub("<.*?>", "", inside))
