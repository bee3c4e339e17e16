"""Runs the configs in configs/, and reads their sample files."""

import h5py
import hdf5plugin  # noqa: F401 (lets h5py read bitshuffle)
import numpy as np
from harness import ROOT, assert_same_bits

SAMPLES = ROOT / "sample_data"


def recipe(ppipe, name, *words):
    config = ROOT / "configs" / f"{name}.yaml"
    small = ppipe.run(config, "--batch", "4K", "--threads", 3, *words)
    results = ppipe.run(config, *words)
    assert_same_bits(small, results)
    return results


def read(name, dataset):
    """A group gives a dict."""
    with h5py.File(SAMPLES / name) as file:
        if isinstance(file.get(dataset), h5py.Group):
            return {key: member[()] for key, member in file[dataset].items()}
        return file[dataset][()] if dataset in file else np.zeros(0, "f4")


def assert_close(results, expected, rtol=1e-12, atol=0):
    """The keys are STAGE.DATASET, or STAGE for its `value`. Masked elements must be NaN."""
    for name, values in expected.items():
        stage, _, dataset = name.partition(".")
        got, values = results[stage][dataset or "value"], np.ma.filled(values, np.nan)
        assert np.shape(got) == np.shape(values), name
        np.testing.assert_allclose(got, values, rtol, atol, err_msg=name)
