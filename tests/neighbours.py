"""Checks the Python package beside h5py and netCDF4, in the working folder.

usage: neighbours.py MODULE...   (they are imported in that order)
"""

import importlib
import sys
import threading

import numpy as np

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
ppipe, h5py, netCDF4 = (modules[name] for name in ["ppipe", "h5py", "netCDF4"])
hdf5plugin = importlib.import_module("hdf5plugin")
x = np.arange(100_000, dtype="i4") % 1000


def write_and_read(path):
    """Each filter must really compress, which ppipe's own would not."""
    with h5py.File(path, "w") as file:
        filters = {"lzf": {"compression": "lzf"}, "bits": hdf5plugin.Bitshuffle(), "zstd": hdf5plugin.Zstd()}
        for name, options in filters.items():
            file.create_dataset(name, data=x, chunks=(10_000,), **options)
    with h5py.File(path) as file:
        for dataset in file.values():
            assert dataset.id.get_storage_size() < x.nbytes / 2 and (dataset[:] == x).all()


def run(output):
    inputs = {name: {"file": "data.h5", "dataset": name} for name in ["lzf", "bits", "zstd"]}
    inputs["nc"] = {"file": "data.nc", "dataset": "x"}
    stages = {
        f"as_{codec}": {
            "op": "compute",
            "input": "lzf + bits + zstd + nc",
            "save": "values",
            "compress": codec,
        }
        for codec in ["bitshuffle", "zstd"]
    }
    result = ppipe.run({"inputs": inputs, "stages": stages}, output=output, device="cpu", reader="h5dread")
    with h5py.File(output) as file:
        for name in stages:
            assert (result[name]["values"] == 4 * x).all() and (
                file["results"][name]["values"] == 4 * x
            ).all()
    return result


write_and_read("data.h5")
with netCDF4.Dataset("data.nc", "w") as file:
    file.createDimension("n", len(x))
    file.createVariable("x", "i4", ["n"], zlib=True)[:] = x

# They have the inputs open, and h5py is at work on another thread.
with h5py.File("data.h5") as held, netCDF4.Dataset("data.nc") as held_too:
    results = []
    thread = threading.Thread(target=lambda: results.extend(run(f"out{k}.h5") for k in range(2)))
    thread.start()
    while thread.is_alive():
        write_and_read("meanwhile.h5")
    assert len(results) == 2 and held["zstd"][5] == held_too["x"][5] == 5

write_and_read("after.h5")
with h5py.File("out0.h5", "a") as file:  # though the result is open
    file.attrs["checked"] = True
assert h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_FILE) == 0
print("fine")
