"""Each layer may include only those below it, and each library stays in its own layer.

usage: check_includes.py [BUILD_FOLDER]

With a finished build, also: no source files depend on each other in a circle. One depends on another if it
uses a symbol that the other's object file defines, whichever header declares it.
"""

import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = [
    "base",
    "kernels",
    "stages",
    *(f"pipeline/{name}" for name in ["config", "plan", "h5", "read", "write", "run", "library", "cli"]),
]
LIBRARIES = {
    r"hdf5.*|H5.*": "pipeline/h5",
    r"yaml\.h": "pipeline/config",
    r"mpi\.h": "pipeline/run",
    r"cuda.*|cub/.*|thrust/.*": "kernels/cuda",
}
Graph = dict[str, dict[str, str]]  # graph[a][b] is a symbol that file a uses and file b defines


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


def includes() -> Iterator[tuple[str, str, str]]:
    """The file, the opening bracket or quote, and the header."""
    for file in sorted(file for layer in LAYERS for file in (ROOT / layer).rglob("*.[ch]*")):
        for bracket, header in re.findall(
            r'^\s*#\s*include\s*([<"])(.*?)[>"]', file.read_text(), re.MULTILINE
        ):
            yield str(file.relative_to(ROOT)), bracket, header


def symbols(build: Path) -> Iterator[tuple[str, str, str]]:
    """The source file, a symbol's name, and nm's letter for it. The database leaves stale objects out."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path, words = str(Path(entry["file"]).resolve().relative_to(ROOT)), shlex.split(entry["command"])
        if layer_of(path) < len(LAYERS):
            command = ["nm", "-g", "-P", words[words.index("-o") + 1]]
            for line in subprocess.check_output(command, cwd=entry["directory"], text=True).splitlines():
                name, letter, *_ = line.split()
                yield path, name, letter


def dependencies(build: Path) -> Graph:
    table, homes = list(symbols(build)), defaultdict(list)
    for path, name, letter in table:
        if letter in "BCDRT":  # not the weak copies of templates and inline functions
            homes[name].append(path)
    graph: Graph = defaultdict(dict)
    for path, name, letter in table:
        for home in homes[name] if letter == "U" else []:
            graph[path].setdefault(home, name)
    return graph


def reached_from(graph: Graph, start: str) -> set[str]:
    reached: set[str] = set()
    waiting = [start]
    while waiting:
        found = graph.get(waiting.pop(), {}).keys() - reached
        reached |= found
        waiting += found
    return reached


def circles(graph: Graph) -> Iterator[str]:
    """Each largest set of files that all reach each other, with the dependencies among them."""
    reach = {file: reached_from(graph, file) for file in graph}
    sets = {tuple(sorted(b for b in reach[a] if a in reach.get(b, ()))) for a in graph}
    for members in sorted(filter(None, sets)):
        reasons = [f"{a} uses {graph[a][b]} of {b}" for a in members for b in members if b in graph[a]]
        yield "\n  ".join([f"a circle of {', '.join(members)}:", *reasons])


def main() -> int:
    faults = [f"{each[0]}: {each[2]} {reason}" for each in includes() if (reason := complaint(*each))]
    if sys.argv[1:]:
        faults += circles(dependencies(Path(sys.argv[1])))
    for fault in faults:
        print(fault)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
