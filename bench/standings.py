#!/usr/bin/env python3
"""Prints the league's table from the figures that bench/run.py kept, and can plot it."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

HARDWARE = {"core": "one core", "cores": "all cores", "gpu": "GPU"}
Record = dict[str, Any]


def best_peer(record: Record, hardware: str) -> tuple[str, float] | None:
    """More hardware can do what less can, except that a peer on the GPU is held against the GPU alone."""
    peers = (record["core"]["peers"] if hardware == "cores" else {}).items()
    return min([*peers, *record[hardware]["peers"].items()], key=lambda peer: peer[1], default=None)


def lead(record: Record, hardware: str) -> float | None:
    peer = best_peer(record, hardware)
    return peer[1] / record[hardware]["ppipe"] if peer else None


def cells(record: Record, hardware: str) -> list[str]:
    peer, own = best_peer(record, hardware), record[hardware]["ppipe"]
    return [f"{own:.3f}", f"{peer[0]} {peer[1]:.3f} ({peer[1] / own:.2f})" if peer else ""]


def geometric_mean(records: list[Record], hardware: str) -> str:
    leads = [each for record in records if (each := lead(record, hardware))]
    return f"({statistics.geometric_mean(leads):.2f})" if leads else ""


def table(records: list[Record]) -> str:
    used = [hardware for hardware in HARDWARE if hardware in records[0]]
    head = [
        text for each in used for text in (f"ppipe, {HARDWARE[each]}", "best peer (its time over ppipe's)")
    ]
    rows = [["seconds", *head, "bare read", "streaming on all cores, over one"]]
    rows.append(["---"] * len(rows[0]))
    for record in records:
        scaling = record["core"]["stream"] / record["cores"]["stream"]
        times = [text for hardware in used for text in cells(record, hardware)]
        rows.append([record["label"], *times, f"{record['read']:.3f}", f"{scaling:.1f}"])
    means = [text for hardware in used for text in ("", geometric_mean(records, hardware))]
    rows.append(["geometric mean", *means, "", ""])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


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
    parser.add_argument("figures", type=Path, help="a league.json")
    parser.add_argument("--plot", type=Path, help="write a PNG; needs matplotlib")
    options = parser.parse_args()
    run = json.loads(options.figures.read_text())
    print("; ".join(run["machine"].values()), table(run["jobs"]), sep="\n\n")
    if options.plot:
        plot(run["jobs"], options.plot)


if __name__ == "__main__":
    main()
