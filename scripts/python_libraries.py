"""Copies libppipe for the Python package, with a libhdf5 of its own.

usage: python_libraries.py LIBPPIPE FOLDER

h5py and netCDF4 may use the very libhdf5 that libppipe was linked with, but not its lock, and they have
their own filters and open files there. The loader tells libraries apart by name, so a renamed copy shares
nothing with them. The new names are as long as the old, so nothing in the files moves.
"""

import json
import re
import subprocess
import sys
from pathlib import Path


def renamed(name: str) -> str:
    return name.replace("libhdf5", "libppH5", 1)


def main(libppipe: Path, folder: Path) -> None:
    loaded = subprocess.check_output(["ldd", libppipe], text=True)
    if lost := re.findall(r"(\S+) => not found", loaded):
        sys.exit(f"{libppipe} cannot find {', '.join(lost)}")
    # libhdf5 must be loaded before libhdf5_hl.
    found = sorted(
        re.findall(r"^\s*(libhdf5\S*) => (.*) \(0x", loaded, re.MULTILINE), key=lambda f: len(f[0])
    )
    originals = {renamed(name): path for name, path in found}
    folder.mkdir(parents=True, exist_ok=True)
    for copy, original in {**originals, "libppipe.so": libppipe}.items():
        data = Path(original).read_bytes()
        for name, _ in found:
            data = data.replace(f"{name}\0".encode(), f"{renamed(name)}\0".encode())
        (folder / copy).unlink(missing_ok=True)  # a running Python may have it mapped
        (folder / copy).write_bytes(data)
    (folder / "originals.json").write_text(json.dumps(originals))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
