import sys

import pytest

from srtool.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `srtool` in an empty folder, for its status, output and error output."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["srtool", *words])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run
