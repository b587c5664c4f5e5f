import pytest

from srtool.table import ReadOptions, load_table


@pytest.fixture
def load(tmp_path):
    """Read a table from its text or bytes."""

    def load(content, conventions=None, **options):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, ReadOptions(**options), conventions)

    return load


@pytest.fixture
def small_blocks(monkeypatch):
    """A few hundred characters a block, so that a short table crosses many block ends."""
    monkeypatch.setattr("srtool.table.formats.delimited.BLOCK_CHARACTERS", 300)
