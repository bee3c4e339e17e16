"""Each layer may include only those below it, and each library stays in its own layer."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = [
    "base",
    "kernels",
    "stages",
    *(f"pipeline/{name}" for name in ["config", "plan", "h5", "read", "write", "run", "cli"]),
]
LIBRARIES = {
    r"hdf5.*|H5.*": "pipeline/h5",
    r"yaml\.h": "pipeline/config",
    r"mpi\.h": "pipeline/run",
    r"cuda.*|cub/.*|thrust/.*": "kernels/cuda",
}


def layer_of(path: str) -> int:
    return next((k for k, layer in enumerate(LAYERS) if path.startswith(layer + "/")), len(LAYERS))


def complaint(path: str, bracket: str, header: str) -> str | None:
    if bracket == "<":
        homes = [home for pattern, home in LIBRARIES.items() if re.fullmatch(pattern, header)]
        return f"belongs in {homes[0]}" if homes and not path.startswith(homes[0] + "/") else None
    if header.startswith("kernels/cuda/") and not path.startswith("kernels/cuda/"):
        return "is for CUDA files only"
    return (
        "is not from this layer or one below" if layer_of(header) > layer_of(path) or ".." in header else None
    )


def main() -> int:
    faults = 0
    for file in sorted(file for layer in LAYERS for file in (ROOT / layer).rglob("*.[ch]*")):
        path = str(file.relative_to(ROOT))
        for bracket, header in re.findall(
            r'^\s*#\s*include\s*([<"])(.*?)[>"]', file.read_text(), re.MULTILINE
        ):
            if reason := complaint(path, bracket, header):
                print(f"{path}: {header} {reason}")
                faults += 1
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
