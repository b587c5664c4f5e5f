import os
import shutil
import subprocess
import sys
from pathlib import Path

import srtool

SCRIPT = """
import srtool
from srtool.fitting.halving import half
print(srtool.__file__, half(1.0))
"""
KERNEL = """
from srtool.fitting.compiling import kernel
@kernel
def half(value):
    return value / 2
"""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    package, blocked = tmp_path / "srtool", tmp_path / "file"
    source = Path(srtool.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "fitting/halving.py").write_text(KERNEL)
    # A file in a folder's place stops even root.
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    blocked.touch()
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    output = subprocess.check_output(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=os.environ | homeless, text=True
    )
    assert output.split() == [str(package / "__init__.py"), "0.5"]
