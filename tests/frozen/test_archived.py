"""A release's archive still verifies, and the instance that wrote it goes on."""

import gzip
import json
import shutil

import pytest

from frozen import answers
from frozen.release import events_in, releases, succeed
from frozen.story import DAY
from support.clock import clock_off_by

BLOCK = 512

pytestmark = pytest.mark.parametrize(
    "release", [release.archived() for release in releases("0.2.0")], ids=lambda release: release.version
)


def files(release):
    """The whole log, in order."""
    first, second = sorted((release.folder / "archive").iterdir())
    return [first, second, release.folder / "log.jsonl"]


def test_the_archive_and_the_export_verify_only_together(release):
    assert release.verify(release.folder / "archive", release.folder / "log.jsonl").startswith("Verified")
    first, second, export = files(release)
    assert json.loads(export.read_bytes().splitlines()[0])["twokey_log"] == 2
    for incomplete in [[second, export], [first, export]]:
        with pytest.raises(AssertionError, match="does not verify"):
            release.verify(*incomplete)
    assert succeed("audit", "verify", export, "--partial", "--key", release.facts["verifier_key"])


@pytest.mark.parametrize(("index", "name"), list(enumerate(["first_file", "second_file", "recent"])))
def test_they_do_not_verify_if_one_is_altered(release, tmp_path, index, name):
    copies = [shutil.copy(file, tmp_path) for file in files(release)]
    opener = gzip.open if copies[index].endswith(".gz") else open
    with opener(copies[index], "rb") as file:
        original = file.read()

    def rewrite(content):
        with opener(copies[index], "wb") as file:
            file.write(content)

    rewrite(original)
    release.verify(*copies)
    rewrite(original.replace(name.encode(), b"other"))
    with pytest.raises(AssertionError, match="does not verify"):
        release.verify(*copies)


def test_what_stayed_is_still_there_and_what_left_is_not(opened, release):
    for each in release.json("answers.json"):
        answer = answers.given(opened.browser, each["operation"], each["body"])
        assert list(answers.differences(each["answer"], answer, each["operation"])) == []
    for name in ["first_file", "second_file"]:
        with pytest.raises(AssertionError, match="not_found"):
            opened.request(name)


def test_filters_find_events_in_the_indexed_block(opened, release):
    def found(**filters):
        return [entry["seq"] for entry in opened.reader.api("audit/list", **filters)["items"]]

    [created] = found(request_id=opened.facts["requests"]["open"])
    assert created <= BLOCK < events_in(release.folder / "log.jsonl")[0]["event"]["seq"]
    terms = {"kind": "request.created", "tool": "refund", "session": "long", "state": "pending_approval"}
    terms["agent_id"] = opened.recorded("open")["agent_id"]
    for name, value in terms.items():
        assert created in found(**{name: value}), name
    assert found(**terms) == [created]


def test_the_open_request_goes_on_and_the_log_grows_from_the_early_checkpoint(opened, release):
    assert opened.approve(opened.browser, "open") == "authorized"
    assert [opened.consume("open") for _ in range(2)] == ["granted", "already_consumed"]
    receipt = opened.verified_receipt("open")
    assert receipt["grown_from"]["size"] == release.checkpoint_size() < receipt["events"][0]["event"]["seq"]
    frozen = events_in(release.folder / "log.jsonl")
    assert opened.verified_log(release.folder / "archive")[: len(frozen)] == frozen


def test_a_new_file_continues_the_frozen_archive(open_instance, release, tmp_path):
    opened, folder = open_instance(3 * DAY), tmp_path / "later"
    options = opened.server.options
    database = options[options.index("--database-url") :] if "--database-url" in options else []
    clock = clock_off_by(release.offset(3 * DAY))
    succeed("archive", "--days", "1", "--archive-dir", folder, "--data", opened.server.data, *database, **clock)
    [file] = folder.iterdir()
    frozen = events_in(release.folder / "log.jsonl")
    assert events_in(file)[: len(frozen)] == frozen
    with pytest.raises(AssertionError, match="not_found"):
        opened.request("recent")
    opened.verified_log(release.folder / "archive", folder)
