import pytest

from kmedrift.sources import chunks, parts


@pytest.fixture
def little_memory(monkeypatch):
    """Tables of a few thousand rows take the path of those that do not fit."""
    monkeypatch.setattr(chunks, "HELD_BYTES", 200_000)
    monkeypatch.setattr(chunks, "SAMPLE_BYTES", 200_000)
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4096)
    monkeypatch.setattr(chunks, "KEYS_AT_ONCE", 5000)
    monkeypatch.setattr(parts, "BLOCK_BYTES", 1 << 17)


@pytest.fixture
def saved(tmp_path, little_memory):
    """Saves a frame in the format that a name's ending says, and gives the path."""

    def save(frame, name, **options):
        path = tmp_path / name
        if ".csv" in name:
            frame.to_csv(path, index=False, **options)
        elif ".jsonl" in name:
            frame.to_json(path, orient="records", lines=True, date_format="iso", double_precision=15)
        else:
            frame.to_parquet(path, index=False, **options)
        return path

    return save
