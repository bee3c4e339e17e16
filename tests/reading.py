"""Jobs that copy one input, for the tests of the reader."""

import numpy as np

COPY = {"s": {"op": "compute", "input": "x", "save": "values"}}


def job(stages=COPY, **spec):
    return {"inputs": {"x": {"file": "data.h5", "dataset": "x", **spec}}, "stages": stages}


def read(ppipe, *words, stages=COPY, **spec):
    return ppipe.run(job(stages, **spec), *words)


def values(ppipe, *words, **spec):
    return read(ppipe, *words, **spec)["s"]["values"]


def notes_of(ppipe, config, *words, **options):
    """Runs a job that must succeed on the CPU, and returns its notes."""
    path = ppipe.write_config(config)
    done = ppipe.only("cpu").call("run", path, "-o", "out.h5", "--device", "cpu", *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stderr.splitlines()


def assert_both_readers_give(ppipe, expected, *words, **spec):
    for reader in ["auto", "h5dread"]:
        np.testing.assert_array_equal(
            values(ppipe, "--set", f"run.reader={reader}", *words, **spec), expected, reader, strict=True
        )
