import os
import subprocess
import sys

import pytest

# The tests already run in parallel, so libraries' own thread pools would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_sessionstart(session):
    """Compile the kernels once, before the workers start and would each do so."""
    if not hasattr(session.config, "workerinput"):
        script = "from srtool.search.compiling import warm_up; warm_up()"
        subprocess.run([sys.executable, "-c", script], check=True, cwd=session.config.rootpath)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `srtool` in an empty folder, for its status, output and error output."""
    from srtool.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["srtool", *words])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run
