#!/usr/bin/env python3
"""Makes the data, runs ppipe, its peers and the ceilings, checks that they agree, prints one table."""

import argparse
import re
import subprocess
import traceback
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import arithmetic
import choosing
import cliffs
import climate
import cluster
import data
import decoding
import groups
import league
import order
import saving
import skylines
import standings
import streaming
import taking
import windows
from measure import HERE, Bench, timed

PACKAGES = "h5py numpy scipy duckdb polars bottleneck moocore pyFAI xarray flox dask"

# A name selects itself, and every NAME:JOB.
GROUPS: dict[str, Callable[[Bench], None]] = {
    **{f"league:{name}": partial(league.play, name) for name in league.JOBS},
    "profiles": league.headline,
    "plain": streaming.plain,
    "gzip": streaming.gzip,
    "expressions": streaming.expressions,
    **{f"arithmetic:{name}": job for name, job in arithmetic.ON_CPU.items()},
    **{f"arithmetic-gpu:{name}": job for name, job in arithmetic.ON_GPU.items()},
    **{f"groups:{name}": job for name, job in groups.ON_CPU.items()},
    "climate": arithmetic.racing(climate.monthly_means),
    "groups-gpu": groups.rings_on_gpu,
    **{f"windows:{name}": job for name, job in windows.ON_CPU.items()},
    "windows-gpu": windows.on_gpu,
    **{f"order:{name}": job for name, job in order.ON_CPU.items()},
    "order-gpu": order.on_gpu,
    **{f"bounded:{name}": job for name, job in (arithmetic.BOUNDED | order.BOUNDED).items()},
    **{f"cliffs:{name}": job for name, job in cliffs.JOBS.items()},
    **{f"saving:{name}": job for name, job in saving.JOBS.items()},
    **{f"taking:{name}": job for name, job in taking.JOBS.items()},
    "saving-cores": saving.scaling,
    "tiny": streaming.tiny,
    "scaling": streaming.scaling,
    "kernels": streaming.kernels,
    "skyline": skylines.standard,
    "skyline-large": skylines.large,
    "skyline-degenerate": skylines.degenerate,
    "skyline-groups": skylines.grouped,
    **{f"skyline-ranks:{name}": job for name, job in skylines.RANKS.items()},
    "bitshuffle": decoding.bitshuffle,
    "deflate": decoding.deflate,
    "lz4-zstd": decoding.lz4_and_zstd,
    **{f"auto:{name}": job for name, job in choosing.JOBS.items()},
    "ranks": cluster.ranks,
    "checkpoints": cluster.checkpoints,
    "disk": streaming.disk,
}


def selected(name: str) -> list[str]:
    return [each for each in GROUPS if name in (each, each.split(":")[0])]


def version_of(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def describe_machine(bench: Bench) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    bench.report("CPU", f"{data.CORES} cores of {model[1] if model else 'unknown model'}")
    ask = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    bench.report("GPU", timed(ask)[1].splitlines()[0] if "gpu" in bench.devices else "none is usable")
    bench.report("build", "; ".join(timed([bench.build / "ppipe", "--version"])[1].splitlines()[:3]))
    bench.report("packages", ", ".join(map(version_of, PACKAGES.split())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"groups, or GROUP:JOB (default: all): {' '.join(GROUPS)}")
    parser.add_argument(
        "--folder",
        type=Path,
        default=HERE.parent / "build-bench/data",
        help="for 50 GiB of data, which is kept",
    )
    parser.add_argument("--build", type=Path, help="a build with -DPPIPE_BENCH=ON (default: make one)")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiply the size of the data by this")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--plot", type=Path, help="write a PNG of the league; needs matplotlib")
    options = parser.parse_args()
    if unknown := [name for name in options.groups if not selected(name)]:
        parser.error(f"no such group: {' '.join(unknown)}")
    build = options.build or HERE.parent / "build-bench"
    if not options.build:
        subprocess.run(
            ["cmake", "-S", HERE.parent, "-B", build, "-DPPIPE_BENCH=ON"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        subprocess.run(
            ["cmake", "--build", build, "-j", str(data.CORES)], check=True, stdout=subprocess.DEVNULL
        )
    options.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        build.resolve(), options.folder.resolve(), options.repeats, options.scale, not options.no_peers
    )
    print("| measure | result |\n| --- | --- |")
    describe_machine(bench)
    failed = []
    for name in [each for group in options.groups for each in selected(group)] or GROUPS:
        try:
            GROUPS[name](bench)
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(name)
    if records := list(bench.figures["league"].values()):
        print(f"\n{standings.table(records)}")
        if options.plot:
            standings.plot(records, options.plot)
    print(f"The figures are in {bench.figures_path}.")
    if failed:
        raise SystemExit(f"these failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
