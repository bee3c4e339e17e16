"""`dataset` as a glob or a list."""

import h5py
import numpy as np
import yaml
from reading import assert_both_readers_give, job, notes_of, read, values


def write_reads(path, numbers):
    signals = {k: np.arange(k, 2 * k + 1, dtype="i2") for k in numbers}
    with h5py.File(path, "w") as file:
        for k, signal in signals.items():
            file.create_dataset(f"read_{k}/Raw/Signal", data=signal, compression="gzip" if k % 2 else None)
            file[f"read_{k}/Raw"].attrs["start"] = 100 * k
        file["read_me"] = "no group"
    return [signals[k] for k in sorted(numbers)]


def provenance(ppipe, name):
    with h5py.File(ppipe.folder / "out.h5") as file:
        found = file[f"provenance/inputs/x/{name}"]
        return (found.asstr() if found.dtype.kind == "O" else found)[()].tolist()


def test_matches_join_in_natural_order_file_by_file(ppipe):
    reads = write_reads(ppipe.folder / "a.h5", [10, 9, 21]) + write_reads(ppipe.folder / "b.h5", [2, 1])
    spec = {"file": "?.h5", "dataset": "read_*/Raw/Signal"}
    assert_both_readers_give(ppipe, np.concatenate(reads), **spec)
    assert provenance(ppipe, "dataset") == [f"/read_{k}/Raw/Signal" for k in [9, 10, 21, 1, 2]]
    assert provenance(ppipe, "first_row") == [0, 10, 21, 43, 45]
    write_reads(ppipe.folder / "b.h5", [2, 1, 3])
    assert ppipe.call("verify", "out.h5").returncode == 0


def test_statistics_of_each_of_many_reads(ppipe):
    reads = write_reads(ppipe.folder / "data.h5", range(300))
    config = job({"s": {"op": "mean", "input": "x", "by": "source(x)"}}, dataset="/read_*/Raw/Signal")
    config["inputs"]["start"] = {"file": "data.h5", "dataset": "read_*/Raw", "attribute": "start"}
    config["stages"]["moved"] = {"op": "max", "input": "x + 0 * ungroup(s)"}
    config["stages"]["starts"] = {"op": "compute", "input": "start + s", "save": "values"}
    results = ppipe.run(config, "--batch", "4K")
    assert results["s"]["value"].tolist() == [each.mean() for each in reads]
    assert results["starts"]["values"].tolist() == [100 * k + each.mean() for k, each in enumerate(reads)]


def test_an_attribute_has_a_row_for_each_match(cpu):
    for name in "a.h5", "b.h5":
        with h5py.File(cpu.folder / name, "w") as file:
            for k in 1, 2:
                file.create_group(f"scan{k}").attrs["centre"] = [ord(name[0]), k]
    spec = {"file": "?.h5", "attribute": "centre"}
    assert values(cpu, dataset="scan*", **spec).tolist() == [[97, 1], [97, 2], [98, 1], [98, 2]]
    assert values(cpu, dataset=["scan2"], **spec).tolist() == [[97, 2], [98, 2]]
    assert values(cpu, dataset="scan2", **spec).tolist() == [97, 2]


def test_an_eiger_master(ppipe):
    frames = np.arange(5 * 4 * 6, dtype="u4").reshape(5, 4, 6)
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        for k in 1, 2, 3:
            file[f"entry/data/data_{k:06}"] = h5py.ExternalLink(f"part_{k}.h5", "entry/data/data")
            part = {"entry/data/data": frames[2 * k - 2 : 2 * k]}
            ppipe.write_data(part, f"part_{k}.h5", chunks=(1, 4, 6), compression="gzip")
    assert_both_readers_give(ppipe, frames, dataset="/entry/data/data_*")
    (ppipe.folder / "part_2.h5").unlink()
    for skips in False, True:
        message = ppipe.fail(job(dataset="/entry/data/data_*", skip_absent=skips), 3)
        assert "data_000002 is a link to entry/data/data in part_2.h5" in message


def test_lists_stacks_and_names_that_look_like_globs(cpu):
    cpu.write_data({"a1": [1, 2], "a2": [3, 4], "a[12]": [5, 6], "b": [7, 8], "one_1": 1, "one_2": 2})
    assert values(cpu, dataset="a[12]").tolist() == [5, 6]
    assert values(cpu, dataset=["b", "a?"], join="stack").tolist() == [[7, 8], [1, 2], [3, 4]]
    resolved = yaml.safe_load(read(cpu, dataset="a?").provenance["resolved_config"])
    assert resolved["inputs"]["x"]["dataset"] == ["/a1", "/a2"]
    assert values(cpu, dataset="one_*", join="stack").tolist() == [1, 2]
    assert "use `join: stack`" in cpu.fail(job(dataset="one_*"), 3)
    assert "/a1 is listed twice" in notes_of(cpu, job(dataset=["a1", "a?"]))[0]


def test_absent_matches(cpu):
    cpu.write_data({"other": [0]}, "a.h5"), cpu.write_data({"x1": [1], "x2": [2, 3]}, "b.h5")
    assert "a.h5 has no dataset that matches /x*" in cpu.fail(job(file="?.h5", dataset="x*"), 3)
    stages = {"s": {"op": "sum", "input": "x", "by": "source(x)"}}
    results = read(cpu, stages=stages, file="?.h5", dataset="x*", skip_absent=True)["s"]
    assert (results["keys"].tolist(), results["value"].tolist()) == ([1, 2], [1, 5])
    assert cpu.call("verify", "out.h5").returncode == 0
    assert "no dataset that matches" in cpu.fail(job(file="?.h5", dataset="y*", skip_absent=True), 3)


def test_matches_must_agree(cpu):
    cpu.write_data(
        {"x1": np.ones((2, 3)), "x2": np.ones((2, 4)), "y1": [1], "y2": [1.5], "z1/a": [1], "z0": [1]}
    )
    assert "/x2 has shape (2, 4)" in cpu.fail(job(dataset="x*"), 3)
    assert "/y2" in cpu.fail(job(dataset="y*"), 3)
    assert "/z1 is a group" in cpu.fail(job(dataset="z*"), 3)
