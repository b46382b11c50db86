import sys
from types import SimpleNamespace

import pytest

from tlcrl import cli


@pytest.fixture
def tlcrl(capsys, caplog, monkeypatch):
    """Runs a command in this process, and gives all that it said."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def command(*arguments):
        caplog.clear()
        code = cli.main(list(map(str, arguments)))
        captured = capsys.readouterr()
        return SimpleNamespace(code=code, text=captured.out + captured.err + caplog.text)

    return command
