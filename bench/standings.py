#!/usr/bin/env python3
"""Prints the tables from the figures that bench/run.py kept, and can plot the league."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

HARDWARE = {"core": "one core", "cores": "all cores", "gpu": "GPU"}
Record = dict[str, Any]


def best_peer(record: Record, hardware: str) -> tuple[str, float] | None:
    """All cores can also do what one can. But a job with no peer that uses them has no contest there."""
    peers = record[hardware]["peers"]
    alone = record["core"]["peers"] if hardware == "cores" and peers else {}
    return min([*peers.items(), *alone.items()], key=lambda peer: peer[1], default=None)


def lead(record: Record, hardware: str) -> float | None:
    peer = best_peer(record, hardware)
    return peer[1] / record[hardware]["ppipe"] if peer else None


def cells(record: Record, hardware: str) -> list[str]:
    peer, own = best_peer(record, hardware), record[hardware]["ppipe"]
    name = peer[0].replace(" in processes", " pool") if peer else ""
    return [f"{own:.2f}", f"{peer[1] / own:.2f} {name}" if peer else ""]


def geometric_mean(records: list[Record], hardware: str) -> str:
    leads = [each for record in records if (each := lead(record, hardware))]
    return f"**{statistics.geometric_mean(leads):.1f}**" if leads else ""


def markdown(head: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def table(records: list[Record]) -> str:
    used = [hardware for hardware in HARDWARE if all(hardware in record for record in records)]
    head = [
        "job",
        "MiB",
        *(text for each in used for text in (f"{HARDWARE[each]}, s", "lead, and over whom")),
    ]
    head += ["GB/s on one core", "on all", "gain", "bare read"]
    rows = []
    for record in records:
        one, every = (record["bytes"] / record[each]["stream"] / 1e9 for each in ("core", "cores"))
        times = [text for hardware in used for text in cells(record, hardware)]
        rates = [f"{one:.2g}", f"{every:.2g}", f"{every / one:.1f}", f"{record['read_rate'] / 1e9:.0f}"]
        rows.append([record["label"], f"{record['bytes'] / 2**20:,.0f}", *times, *rates])
    means = [text for hardware in used for text in ("", geometric_mean(records, hardware))]
    return markdown(head, [*rows, ["geometric mean", "", *means, "", "", "", ""]])


def plot(records: list[Record], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.2 + 0.26 * len(records)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="the best peer's time over ppipe's")
    for (hardware, name), marker in zip(HARDWARE.items(), "osD", strict=True):
        if hardware in records[0]:
            leads = [lead(record, hardware) or float("nan") for record in records]
            axes.plot(leads, [record["label"] for record in records], marker, label=name)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", alpha=0.3)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, help="a figures.json")
    parser.add_argument("--plot", type=Path, help="write a PNG; needs matplotlib")
    options = parser.parse_args()
    run = json.loads(options.figures.read_text())
    records = list(run["league"].values())
    print(
        markdown(["measure", "result"], [list(each) for each in run["measures"].items()]),
        table(records),
        sep="\n",
    )
    if options.plot:
        plot(records, options.plot)


if __name__ == "__main__":
    main()
