#!/usr/bin/env python3
"""Runs the recipes, and draws the pictures in docs/recipes from their results.

usage: draw_recipes.py [PPIPE]
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
Run = Callable[[str], h5py.Group]  # from a config's name to its /results


def shade(axes: Axes, values: Any, title: str, x: str, y: str, **style: Any) -> None:
    plt.colorbar(axes.imshow(values, origin="lower", aspect="auto", **style))
    axes.set(title=title, xlabel=x, ylabel=y)


def climate(run: Run, left: Axes, middle: Axes, right: Axes) -> None:
    normals = run("normals")
    years = 2019 + normals["monthly/keys"][:] / 365.25
    left.plot(years, np.tile(normals["normal/value"][:, 3, 4], 3), "0.7", label="normal")
    left.plot(years, normals["monthly/value"][:, 3, 4], ".", label="monthly")
    left.set(title="one cell's means", ylabel="K", xticks=range(2019, 2023))
    left.legend(loc="lower right")
    anomaly = normals["anomaly/values"][:, 3, 4]
    middle.plot(2019 + np.arange(len(anomaly)) / 365.25, anomaly, linewidth=0.4)
    middle.set(title="anomaly", ylabel="K", xticks=range(2019, 2023))
    shade(
        right,
        run("rain")["dry_spell/value"],
        "dry_spell (days)",
        "lon",
        "lat",
        extent=(-1.5, 22.5, 38.5, 56.5),
    )


def detectors(run: Run, left: Axes, middle: Axes, right: Axes) -> None:
    scattering, hits = run("scattering"), run("hits")
    shade(left, scattering["profile/value"], "profile", "ring", "frame")
    shade(middle, scattering["by_delay/value"][-1], "by_delay, 2 to 3 ps", "x", "y")
    frames = np.ma.masked_equal(hits["hits/values"], 65535)
    shade(right, frames[0], "hits and peaks", "x", "y")
    frame, y, x = np.unravel_index(hits["peaks/indices"], frames.shape)
    right.scatter(x[frame == 0], y[frame == 0], s=120, facecolors="none", edgecolors="white")


def imaging(run: Run, left: Axes, middle: Axes, right: Axes) -> None:
    tomography, stem = run("tomography"), run("stem")
    low, high = tomography["limits/value"]
    shade(left, tomography["absorption/values"][0], "absorption", "x", "y", vmin=low, vmax=high, cmap="gray")
    shade(middle, stem["dark/value"], "dark", "x", "y", cmap="gray")
    right.quiver(stem["com_x/value"][:], stem["com_y/value"][:])
    right.set(title="com_x, com_y", xlabel="x", ylabel="y")


def signals(run: Run, axes: Axes) -> None:
    channel = run("channel")
    overview, baseline = channel["overview/value"][:], channel["baseline/values"][:]
    openings = channel["flips/indices"][:][channel["flips/values"][:] == 1]
    axes.plot(10 * np.arange(len(overview)) + 4.5, overview, linewidth=0.7, label="overview")
    axes.plot(baseline, label="baseline")
    axes.plot(openings, baseline[openings] + 5, "k.", label="flips, to open")
    axes.set(xlabel="sample", ylabel="pA")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def events(run: Run, left: Axes, right: Axes) -> None:
    muons = run("muons")
    left.stairs(muons["spectrum/counts"], muons["spectrum/edges"], fill=True)
    left.set(title="spectrum", xlabel="mass (GeV)")
    right.errorbar(muons["profile/eta1"][:], muons["profile/mean"][:], muons["error/values"][:], fmt="o")
    right.set(title="profile and error", xlabel="eta1", ylabel="mass (GeV)")


def simulation(run: Run, left: Axes, right: Axes) -> None:
    halos, column = run("halos"), run("density")["grid/counts"][:].sum(2).T
    shade(left, column, "grid and centre", "x", "y", norm="log", extent=(0, 100, 0, 100))
    left.plot(*halos["centre/values"][:, :2].T, "r+")
    within = halos["profiles/underflow"][:] + halos["profiles/counts"][:].cumsum(1).T
    right.loglog(halos["profiles/edges"][1:], within)
    right.set(title="profiles, summed outward", xlabel="radius", ylabel="mass")


def design_sweeps(run: Run, *panels: Axes) -> None:
    fronts = run("materials")["fronts"]
    points, groups, ranks = fronts["points"][:], fronts["group"][:], fronts["rank"][:]
    for group, (axes, material) in enumerate(zip(panels, ["steel", "aluminium", "titanium"], strict=True)):
        for rank in range(3):
            axes.loglog(*points[(groups == group) & (ranks == rank)].T, ".", label=f"rank {rank}")
        axes.set(title=material, xlabel="mass", ylabel="sag", xlim=(1, 60), ylim=(0.3, 400))
    panels[0].legend()


PICTURES: dict[str, tuple[Callable[..., None], int]] = {
    "climate": (climate, 3),
    "detectors": (detectors, 3),
    "imaging": (imaging, 3),
    "signals": (signals, 1),
    "events": (events, 2),
    "simulation": (simulation, 2),
    "design-sweeps": (design_sweeps, 3),
}


def draw_all(ppipe: str, scratch: Path) -> None:
    def run(name: str) -> h5py.Group:
        output = scratch / f"{name}.h5"
        subprocess.run([ppipe, "run", "-q", ROOT / "configs" / f"{name}.yaml", "-o", output], check=True)
        return h5py.File(output)["results"]

    for name, (draw, panels) in PICTURES.items():
        size = (7.5 if panels == 2 else 10, 2.8)
        figure, axes = plt.subplots(1, panels, figsize=size, layout="constrained", squeeze=False)
        draw(run, *axes[0])
        figure.savefig(scratch / "full.png")
        # A palette makes the file a third of the size.
        Image.open(scratch / "full.png").quantize().save(ROOT / "docs/recipes" / f"{name}.png", optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        draw_all(sys.argv[1] if sys.argv[1:] else str(ROOT / "build/ppipe"), Path(folder))
