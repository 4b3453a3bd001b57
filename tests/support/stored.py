"""Everything that somebody could read out of what was stored."""

import io
import zlib

import pyarrow.parquet as pq


def readable(snapshot):
    stream = zlib.decompressobj()
    described = stream.decompress(snapshot).decode()
    return f"{described} {pq.read_table(io.BytesIO(stream.unused_data)).to_pydict()}"
