"""Runs every cell of the table in docs/idioms.md."""

import re
import shutil
import subprocess

import numpy as np
import yaml
from harness import ROOT
from numpy.testing import assert_allclose

RAIN = ROOT / "sample_data/rain.nc"
ROWS = [
    [cell.strip(" `") for cell in line.split("|")[1:-1]]
    for line in re.findall(r"^\|.*`op: .*", (ROOT / "docs/idioms.md").read_text(), re.MULTILINE)
]


def test_each_row_agrees(ppipe, needs, unavailable):
    xarray = needs("xarray")
    stages = {f"row{k}": {"input": "x", **yaml.safe_load(f"{{{row[3]}}}")} for k, row in enumerate(ROWS)}
    results = ppipe.run({"inputs": {"x": {"file": str(RAIN), "dataset": "pr"}}, "stages": stages})
    ours = [
        next(datasets[key] for key in ["value", "values", "counts", "count"] if key in datasets)
        for datasets in results.values()
    ]
    x = xarray.load_dataarray(RAIN).astype("f8").drop_encoding()
    for (in_numpy, in_xarray, _, stage), got in zip(ROWS, ours, strict=True):
        assert in_numpy or in_xarray
        for code, array in [(in_numpy, x.values), (in_xarray, x)]:
            if code:
                theirs = np.asarray(eval(code, {"np": np, "x": array}))
                assert got.shape == theirs.shape, code
                assert_allclose(got, theirs, 1e-12, 1e-12, err_msg=f"{code} and {stage}")
    if not shutil.which("cdo"):
        unavailable("there is no cdo")
    x.to_netcdf(ppipe.folder / "x.nc")
    for (_, _, command, _), got in zip(ROWS, ours, strict=True):
        if command:
            subprocess.run(["cdo", "-s", *command.split(), "x.nc", "cdo.nc"], cwd=ppipe.folder, check=True)
            theirs = xarray.load_dataset(ppipe.folder / "cdo.nc").pr.values.ravel()
            # CDO leaves out the steps whose window is not full.
            assert_allclose(got[~np.isnan(got)], theirs, 1e-12, 1e-12, err_msg=command)
