"""The bins of a histogram or a key."""

import bisect
import functools
import math
import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np

from oracle.expressions import evaluate

program = None  # the path of ppipe, which conftest.py sets


def as_ppipe_computes(text, x, expected):
    """Log edges are defined by the last bits of ppipe's own functions, so those alone are taken from it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with h5py.File(folder / "x.h5", "w") as file:
            file["x"] = x
        (folder / "job.yaml").write_text(
            f"inputs: {{x: {{file: x.h5, dataset: x}}}}\n"
            f"stages: {{s: {{op: compute, input: {text}, save: values}}}}"
        )
        subprocess.run(
            [program, "run", "job.yaml", "-o", "s.h5", "--device", "cpu", "-q"], cwd=folder, check=True
        )
        with h5py.File(folder / "s.h5") as file:
            values = file["results/s/values"][()]
    np.testing.assert_allclose(values, expected, 2.0**-51, 5e-324)
    return values


@functools.cache
def log_edges(low, high, bins):
    ends = np.array([low, high], "f8")
    powers = np.linspace(*as_ppipe_computes("log10(x)", ends, np.log10(ends)), bins + 1)[1:-1]
    return np.array([low, *as_ppipe_computes("10 ** x", powers, 10**powers), high])


def edges_of(options, values, names):
    if options.get("edges"):
        return np.array(options.get("edges"), "f8") + 0.0
    is_log, bins = options.get("spacing") == "log", options.get("bins", 100)

    def usable(end):
        return end is not None and math.isfinite(end) and (end > 0 or not is_log)

    finite = [value for value in values if usable(value)]
    ends = [evaluate(end, names).objects().item() for end in options.get("range") or []]
    low, high = ends or (min(finite, default=None), max(finite, default=None))
    if not usable(low) and not usable(high):
        low, high = (1, 10) if is_log else (0, 1)
    elif not usable(high) or (
        usable(low) and high < low and isinstance((options.get("range") or [0, ""])[1], str)
    ):
        high = low
    elif not usable(low) or high < low:
        low = high
    low = math.nextafter(float(low), -math.inf) if float(low) > low else float(low)
    high = math.nextafter(float(high), math.inf) if float(high) < high else float(high)
    step, largest = 2.0 if is_log else 0.5, np.finfo("f8").max
    while True:
        if is_log:
            edges = log_edges(low, high, bins)
        else:
            edges = (
                np.linspace(low, high, bins + 1)
                if math.isfinite(high - low)
                else 2 * np.linspace(low / 2, high / 2, bins + 1)
            )
        if (edges[1:] > edges[:-1]).all():
            return edges + 0.0
        low, high = (
            (max(low / step, 5e-324), high * step) if is_log else (max(low - step, -largest), high + step)
        )
        high, step = min(high, largest), step * 2


def slots_of(edges, values):
    """0 is below the bins, and len(edges) above them."""
    edges = edges.tolist()
    return [len(edges) - 1 if x == edges[-1] else bisect.bisect_right(edges, x) for x in values]
