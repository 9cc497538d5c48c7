from typing import NamedTuple

import pytest

from offermatch.cli.main import run


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a new file, with the line endings given, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def offermatch(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def offermatch(*arguments):
        status = run([str(each) for each in arguments])
        return Result(status, *capsys.readouterr())

    return offermatch
