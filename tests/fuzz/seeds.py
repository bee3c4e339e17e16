"""Valid inputs for the fuzz targets to start from.

usage: seeds.py TARGET FOLDER
"""

import io
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

# The filter's place in tests/fuzz/codecs.c, bitshuffle's block / 8 and compressor, and how h5py writes it.
CODECS = [
    (0, 0, 0, {"compression": "gzip"}),
    (1, 0, 0, {"shuffle": True}),
    (2, 0, 0, {"fletcher32": True}),
    (3, 0, 0, {"compression": "lzf"}),
    (4, 0, 0, hdf5plugin.Blosc()),
    (5, 0, 0, hdf5plugin.LZ4(nbytes=300)),
    (6, 8, 0, hdf5plugin.Bitshuffle(64, cname="none")),
    (6, 8, 2, hdf5plugin.Bitshuffle(64)),
    (6, 0, 3, hdf5plugin.Bitshuffle(cname="zstd")),
    (7, 0, 0, hdf5plugin.Zstd()),
]
EXPRESSIONS = """\
inputs:
  a: {file: f, dataset: d, slice: "::2, -1"}
  b: {file: "${F:-f}", dataset: d}
  c: {file: [f], dataset: d, missing: 1}
stages:
  s:
    op: compute
    input: where(0 < a <= 1e3 and not ismissing(b[0]), -c ** 2 % 3, minimum(c & 1 | 2, abs(a[:, None][1, 0])))
  m: {op: min, input: b * s, axis: -1}
  h: {op: histogram, input: [s, m.index], range: [[0, 2], [1, "m[0]"]], weights: "c[0]"}
"""


def chunks():
    array = (np.arange(501) // 9).astype("u2")
    for number, block, compressor, storage in CODECS:
        with h5py.File(io.BytesIO(), "w") as file:
            stored = file.create_dataset("x", data=array, chunks=array.shape, **storage).id.read_direct_chunk(
                (0,)
            )[1]
        yield bytes([number, 2, block, compressor]) + array.nbytes.to_bytes(2, "big") + stored


def write_seeds(target, folder):
    configs = sorted((Path(__file__).parents[2] / "configs").glob("*.yaml"))
    seeds = (
        list(chunks())
        if target == "codecs"
        else [EXPRESSIONS.encode(), *(path.read_bytes() for path in configs)]
    )
    for k, seed in enumerate(seeds):
        (folder / f"seed{k}").write_bytes(seed)
    return [folder / f"seed{k}" for k in range(len(seeds))]


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
