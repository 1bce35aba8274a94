"""What a start says about its key files and its settings file."""

import pytest

from production.replica import twokey

KEY_FILES = {"signing.key": "the signing key is not the one", "credential.key": "the credential secret is not the one"}
SECRET = "hunter2"


def warnings(server):
    return [name for name, warning in KEY_FILES.items() if warning in server.log.read_text()]


@pytest.mark.parametrize("name", KEY_FILES)
def test_a_missing_or_changed_key_file_is_warned_of(serve, name):
    server = serve()
    file = server.data / name
    original = file.read_bytes()

    def restart_after(change):
        server.stop()
        change()
        server.start()
        return warnings(server)

    assert (warnings(server), restart_after(lambda: None)) == ([], [])
    assert restart_after(file.unlink) == [name]
    assert name in server.log.read_text()
    assert restart_after(lambda: None) == []
    assert restart_after(lambda: file.write_bytes(original)) == [name]
    assert original.decode().strip() not in server.log.read_text()


@pytest.mark.parametrize("line", ['data = ""', 'data = " "', 'tls_cert = ""', 'tls_key = ""'])
def test_an_empty_path_is_refused(tmp_path, line):
    file = tmp_path / "twokey.toml"
    file.write_text(line)
    # The address is unusable, so that a start that gets past the path ends too.
    done = twokey("serve", "--config", file, "--listen", "127.0.0.1:none")
    assert (done.returncode, f"{line.split()[0]} is empty" in done.stderr) == (1, True), done.stderr
    assert list(tmp_path.iterdir()) == [file]


MISTAKES = {
    "no-break space before =": (f'key\u00a0= "{SECRET}"', "a no-break space (U+00A0)"),
    "no-break space after =": (f'key =\u00a0"{SECRET}"', "a no-break space (U+00A0)"),
    "no-break space as indent": (f'\u00a0\u00a0key = "{SECRET}"', "a no-break space (U+00A0)"),
    "no-break space at the end": (f'key = "{SECRET}"\u00a0', "a no-break space (U+00A0)"),
    "no-break space after a number": ("key = 90\u00a0", "a no-break space (U+00A0)"),
    "no-break space alone": ("\u00a0", "a no-break space (U+00A0)"),
    "wide space": (f'key =\u3000"{SECRET}"', "an unusual space (U+3000)"),
    "zero-width space": (f'key\u200b = "{SECRET}"', "an invisible character (U+200B)"),
    "curly quotes": (f"key = \u201c{SECRET}\u201d", "a curly quote (U+201C)"),
    "curly quotes around words": (f"key = \u2018my {SECRET}\u2019", "a curly quote (U+2018)"),
    "curly closing quote": (f'key = "{SECRET}\u201d', "a curly quote (U+201D)"),
    "unquoted word": (f"key = {SECRET}", "text needs quotes"),
    "unquoted words": (f"key = my {SECRET}", "text needs quotes"),
    "unquoted path": (f"key = /srv/{SECRET}", "text needs quotes"),
    "unquoted URL": (f"key = postgres://twokey:{SECRET}@db/twokey", "text needs quotes"),
    "unquoted address": ("key = 127.0.0.1:7420", "text needs quotes"),
    "unquoted word like true": ("key = test", "text needs quotes"),
    "unquoted word like false": ("key = finance", "text needs quotes"),
    "unquoted word like nan": ("key = none", "text needs quotes"),
    "open quote": (f'key = "{SECRET}', 'expected `"`'),
    "open table": ("[limits", "expected `]`"),
    "backslash": (f'key = "C:\\{SECRET}"', "escape"),
    "key twice": (f'first = "{SECRET}"', "duplicate key"),
    "no value": ("key", "expected `=`"),
}


@pytest.mark.parametrize("command", [["serve", "--config"], ["apply"]], ids=["settings", "apply"])
@pytest.mark.parametrize(("line", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_a_toml_error_names_its_line_and_its_own_cause(admin, tmp_path, command, line, cause):
    file = tmp_path / "file.toml"
    file.write_text(f'first = "\u201cFine\u201d\u00a0here"\n{line}\n')
    done = twokey(*command, file, TWOKEY_URL=admin.server.url, TWOKEY_TOKEN="never sent")
    assert done.returncode == 1
    assert f"{file}: line 2: this is not TOML: " in done.stderr
    assert cause in done.stderr
    assert ("needs quotes" in done.stderr) == ("needs quotes" in cause)
    assert SECRET not in done.stderr
