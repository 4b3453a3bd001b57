"""Small files that would take gigabytes get a verdict or a refusal, in a process whose memory is capped."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")]

MAX_BYTES, MAX_SECONDS = 1 << 30, 40
PROGRAM = f"""
import json, re, resource, sys, time
resource.setrlimit(resource.RLIMIT_DATA, ({3 * MAX_BYTES},) * 2)  # Arrow reserves more than it touches
import kmedrift
try:
    answer = kmedrift.compare({{"a": ["x", "y"] * 500, "n": [1, 2, 3, 4] * 250}}, sys.argv[1]).status
except kmedrift.InputError as error:
    answer = error
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([str(answer), peak, time.process_time()]))
"""


def one_long_text(path, short_rows=0):
    is_long = np.arange(short_rows + 300_000) >= short_rows
    text = pa.DictionaryArray.from_arrays(is_long.astype("int32"), ["x", "word " * 4000])
    pq.write_table(pa.table({"a": text, "n": np.arange(len(text)) % 4 + 1}), path, store_schema=False)


def different_keys(path):
    path.write_text("".join(f'{{"key{at}": 1}}\n' for at in range(20_000)))


def one_wide_row(path):
    path.write_text(json.dumps(dict.fromkeys(map(str, range(5000)), 1)) + "\n" + '{"1":1}\n' * 1_000_000)


def repeating(start, piece, end=b"", megabytes=2000):
    """Compressed streams may follow each other, so that this one is written at once."""

    def write(path):
        compress = pa.Codec("zstd").compress
        middle = compress(piece * (10_000_000 // len(piece)), asbytes=True) * (megabytes // 10)
        path.write_bytes(compress(start, asbytes=True) + middle + compress(end, asbytes=True))

    return write


FILES = {
    "text.parquet": (one_long_text, "drift"),
    "late text.parquet": (lambda path: one_long_text(path, 6_000_000), "drift"),
    "keys.jsonl": (different_keys, "share too few keys"),
    "wide.jsonl": (one_wide_row, "share too few keys"),
    "row.csv.zst": (repeating(b"a, n\nx, 1\ny, 2\n", b"x"), "row beyond the limit"),
    "quote.csv.zst": (repeating(b'a, n\nx, 1\ny, "', b" "), "row beyond the limit"),
    "ends.csv.zst": (repeating(b"a,n\nx,1\n", b"\n"), "unpacks beyond"),
    "only ends.csv.zst": (repeating(b"", b"\n"), "unpacks beyond"),
    "lone ends.csv.zst": (repeating(b"a\nx\n", b"\n", b"y\n", 100), "more empty lines"),
    "blanks.csv.zst": (repeating(b"a,n\nx,1\n", b" \n"), "more empty lines"),
    "zeros.parquet.zst": (repeating(b"", b"\0"), "not parquet"),
    "magic.parquet.zst": (repeating(b"PAR1", b"\0"), "unpacks beyond"),
}


@pytest.mark.parametrize("name", FILES)
def test_within_a_gigabyte_and_seconds(tmp_path, name):
    write, expected = FILES[name]
    write(tmp_path / name)
    done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path / name], capture_output=True, text=True, check=False)
    assert not done.returncode, done.stderr
    answer, peak, seconds = json.loads(done.stdout)
    assert expected in answer
    assert peak < MAX_BYTES
    assert seconds < MAX_SECONDS
