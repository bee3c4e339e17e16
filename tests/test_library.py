"""libppipe, through a program that calls it as a script says (library.c)."""

import json
import os
import resource
import subprocess
from collections import defaultdict

import h5py
import hdf5plugin  # noqa: F401 (h5py then reads bitshuffle)
import jobs
import numpy as np
import oracle
import pytest
from harness import COUNTS, TYPES, Results, assert_same_bits, random_array

TEXT = len(TYPES)
EXACT_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}
AND_SAVE, NOW = 1, 2
PEAK = {"peak": {"op": "max", "input": "x"}}


class Script:
    def __init__(self):
        self.lines, self.memory = [], bytearray(1)  # so that nothing in it is aligned

    def __call__(self, *words):
        self.lines.append("\t".join(map(str, words)))
        return self

    def job(self, stages, **rest):
        return self("text", json.dumps({"stages": stages, **rest}))("set", "run.device", "${DEVICE}")

    def place(self, array):
        """Copies the memory that an array is a view of, and gives the address of its first element."""
        base = array if array.base is None else array.base
        start = len(self.memory) + array.ctypes.data - base.ctypes.data
        self.memory += base.tobytes("A")
        return start

    def array(self, name, x):
        return self("array", name, TYPES.index(x.dtype), self.place(x), x.ndim, *x.shape, *x.strides)

    def axis(self, axis, name, values, *meaning):
        return self("axis", axis, name)(
            "coordinate", axis, TYPES.index(values.dtype), self.place(values), *meaning
        )


def follow(ppipe, backend, *scripts, rounds=1, **options):
    """Gives each script's answers by their kind, having checked that the library was silent and tidy."""
    names, scratch = [f"script{k}" for k in range(len(scripts))], ppipe.folder / "scratch"
    scratch.mkdir(exist_ok=True)
    for name, script in zip(names, scripts, strict=True):
        (ppipe.folder / f"{name}.bin").write_bytes(script.memory)
        (ppipe.folder / name).write_text("\n".join([f"map\t{name}.bin", *script.lines, ""]))
    done = subprocess.run(
        [*backend.command[:-1], backend.command[-1] + "-library", str(rounds), *names],
        cwd=ppipe.folder,
        env={**os.environ, "TMPDIR": str(scratch), "DEVICE": backend.device, **EXACT_HEAP},
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    said = [line for line in (done.stdout + done.stderr).splitlines() if not line.startswith("=====")]
    assert (done.returncode, said, list(scratch.iterdir())) == (0, [], [])
    answers = [defaultdict(list) for _ in names]
    for name, own in zip(names, answers, strict=True):
        for kind, answer in map(json.loads, (ppipe.folder / f"{name}.out").read_text().splitlines()):
            own[kind].append(answer)
    return answers if len(answers) > 1 else answers[0]


def value_of(item):
    _, kind, axes, data = item
    values = np.array(data, object) if kind == TEXT else np.frombuffer(bytes.fromhex(data[0]), TYPES[kind])
    return values.reshape([length for length, _ in axes])


def results_of(items):
    """As harness.Results has them."""
    values, results = {item[0]: value_of(item) for item in items}, defaultdict(dict)
    scales = {scale[1:] for item in items for _, scale in item[2]}
    for path, value in values.items():
        _, stage, *rest = path.replace("@", "/@").split("/")
        is_dataset = len(rest) == 1 and rest[0][0] != "@" and path not in scales
        if is_dataset or (len(rest) == 1 and rest[0][1:] in COUNTS):
            results[stage][rest[0].lstrip("@")] = value
    return results


def assert_results(answers, expected):
    assert not answers["error"]
    got = results_of(answers["item"])
    assert_same_bits({name: {key: got[name][key] for key in expected[name]} for name in got}, expected)


@pytest.fixture
def job(ppipe):
    """As conftest's, but smaller."""
    expected = ppipe.only("cpu").run(jobs.every_stage(ppipe.folder, 200))
    (ppipe.folder / "out.h5").unlink()
    return expected


def test_a_config_file_gives_what_the_command_gives(ppipe, job):
    plan = ppipe.call("check", "job.yaml", "--device", "cpu", "--memory", "1G").stdout
    before = ppipe.names()
    script = Script()("file", "job.yaml")("set", "run", "{device: cpu, memory: 1G}")("check")
    script("set", "run.device", "${DEVICE}")("run")("tree", "results")
    for backend in ppipe.backends:
        answers = follow(ppipe, backend, script)
        assert_results(answers, job)
        assert answers["plan"] == [plan] and answers["done"] == [""]
        assert answers["progress"] == sorted(answers["progress"]) and answers["progress"][0] == [0, 0]
        assert answers["progress"][-1][0] == answers["progress"][-1][1] > 0
    assert [name for name in ppipe.names() if not name.startswith("scr")] == before


@pytest.mark.threads
def test_arrays_of_every_type_and_layout(ppipe):
    rng, script, arrays, stages = np.random.default_rng(1), Script(), {}, {}
    layouts = [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[::-1, 3::2],
        lambda x: x[:, ::-3].T,
        lambda x: np.broadcast_to(x[5], (9, 70)),
        lambda x: np.broadcast_to(x[:, :1], (60, 9)),
        lambda x: x[:0],
        lambda x: x[:, 4],
        lambda x: x[2, 3, ...],
        lambda x: x[None, ::7, None],
    ]
    for k, (dtype, layout) in enumerate(zip(TYPES, rng.permutation(layouts), strict=True)):
        arrays[f"x{k}"] = layout(random_array(rng, dtype, (60, 70)).copy())
        stages[f"scan{k}"] = {"op": "prefix-max", "input": f"x{k}"}
        stages[f"mean{k}"] = {"op": "mean", "input": f"x{k}"}
    script.job(stages, run={"batch": "4K", "threads": 3})
    for name, x in arrays.items():
        script.array(name, x)
    script("run")("tree", "results")
    expected = oracle.run({name: oracle.Array.of(x) for name, x in arrays.items()}, stages)
    for backend in ppipe.backends:
        assert_results(follow(ppipe, backend, script), expected)


def test_masks(ppipe):
    """The integers have every value, so no marker could stand in for their mask."""
    rng, script, arrays, stages = np.random.default_rng(4), Script(), {}, {}
    for name, dtype in {"a": "u1", "b": "i8", "c": "f4"}.items():
        x, mask = rng.permutation(6000).astype(dtype).reshape(60, 100), rng.random((100, 60)) < 0.3
        arrays[name] = x, mask.T
        stages[f"scan_{name}"] = {"op": "prefix-max", "input": name, "axis": 1}
        stages[f"sum_{name}"] = {"op": "sum", "input": f"{name}[::2] + 1", "axis": 0}
    script.job(stages, run={"batch": "4K"})
    for name, (x, mask) in arrays.items():
        script.array(name, x.copy())("mask", script.place(mask), *mask.strides)
    script("run")("tree", "results")
    for backend in ppipe.backends:
        got = results_of(follow(ppipe, backend, script)["item"])
        for name, (x, mask) in arrays.items():
            assert got[f"scan_{name}"]["n_missing"] == mask.sum()
            best = np.maximum.accumulate(np.where(mask, 0, x), axis=1)
            np.testing.assert_array_equal(got[f"scan_{name}"]["values"][~mask], best[~mask])
            np.testing.assert_array_equal(got[f"sum_{name}"]["value"], np.where(mask, 0, x + 1.0)[::2].sum(0))


def test_the_programs_own_filter_stays(cpu):
    x = np.arange(5000, dtype="i4")
    script = Script().job({"s": {"op": "compute", "input": "x", "save": "values", "compress": "bitshuffle"}})
    script.array("x", x)("output", "out.h5")("register", 1)("run")("register", 0)("run")("filter")
    answers = follow(cpu, cpu.backends[0], script)
    assert answers["filter"] == ["theirs"] and answers["done"] == ["out.h5"]
    assert "describes the chunks wrongly" in answers["error"][0]
    np.testing.assert_array_equal(Results(cpu.folder / "out.h5")["s"]["values"], x)


def test_arrays_beside_files_with_the_keys_of_an_input(ppipe):
    x, y = np.arange(40, dtype="i2"), np.arange(6.0).reshape(2, 3)
    inputs = {
        **ppipe.write_data({"y": y}),
        "x": {"slice": "1:, ::2", "missing": [14, 0.5], "dims": ["a", "b"]},
    }
    script = Script().job({"s": {"op": "sum", "input": "x * y[1, 2]", "axis": "b"}}, inputs=inputs)
    script("array", "x", TYPES.index(x.dtype), script.place(x), 2, 4, 10)("output", "$o.h5")("check")("run")
    for backend in ppipe.backends:
        answers = follow(ppipe, backend, script)
        assert answers["done"] == ["$o.h5"] and "x: int16 (3, 5) along (a, b)" in answers["plan"][0]
        assert sum("`missing: 0.5` has no effect" in note for note in answers["note"]) == 2
        assert Results(ppipe.folder / "$o.h5")["s"]["value"].tolist() == [280, 600, 850]
    done = ppipe.call("verify", "$o.h5")
    assert done.returncode == 3 and '"x" is an array in a program\'s memory' in done.stderr


def test_coordinates_and_units(ppipe):
    x, days, lat = (
        np.random.default_rng(2).normal(size=(90, 5)),
        np.arange(90, dtype="i4"),
        np.arange(5.0) * 10,
    )
    stages = {"m": {"op": "max", "input": "x", "axis": "time", "where": "month(x.time) == 2 and x.lat > 10"}}
    script = Script().job(stages, inputs={"x": {"select": {"lat": [5, 30]}}}).array("x", x)("units", "K")
    script.axis(0, "time", days, "days since 2000-01-01", "360_day").axis(1, "lat", lat, "degrees_north")
    script("run")("tree", "results")
    for backend in ppipe.backends:
        answers = follow(ppipe, backend, script)
        assert not answers["error"]
        items = {item[0]: item for item in answers["item"]}
        np.testing.assert_array_equal(value_of(items["results/m/value"]), [np.nan, *x[30:60, 2:4].max(0)])
        assert items["results/m/value"][2] == [[3, "/results/m/lat"]]
        assert value_of(items["results/m/lat"]).tolist() == [10, 20, 30]
        assert [value_of(items[f"results/m/{name}@units"]) for name in ["value", "lat"]] == [
            "K",
            "degrees_north",
        ]


def test_a_table(ppipe):
    rows = np.zeros(50, [("kind", "u1"), ("mass", "f8"), ("spare", "i4")])
    rows["kind"], rows["mass"] = np.arange(50) % 3, np.random.default_rng(3).permutation(50)
    stages = {
        "heaviest": {"op": "max", "input": "runs.mass", "by": "runs.kind"},
        "best": {"op": "take", "input": "runs", "at": "heaviest.index"},
    }
    script = Script().job(stages)
    for name in rows.dtype.names:
        script.array(f"runs.{name}", rows[name])
    script("run")("tree", "results/best")("set", "inputs.runs.select", "{row: 1}")("run")
    for backend in ppipe.backends:
        answers = follow(ppipe, backend, script)
        got = {item[0].split("/")[-1]: value_of(item).tolist() for item in answers["item"]}
        assert got["mass"] == [rows["mass"][k::3].max() for k in range(3)] and got["spare"] == [0, 0, 0]
        assert len(answers["error"]) == 1 and 'there is no "row"' in answers["error"][0]


def test_a_result_file_reads_as_with_h5py(cpu):
    x = np.arange(60, dtype="i4").reshape(6, 10)
    cpu.stage(x, op="compute", save="values", compress="gzip")
    script = Script()("open", "out.h5")("tree", "/")("box", "results/s/values", 1, 2, 3, 4)
    *items, box = follow(cpu, cpu.backends[0], script)["item"]
    np.testing.assert_array_equal(value_of(box), x[1:4, 2:6])
    with h5py.File(cpu.folder / "out.h5") as file:
        names = []
        file.visititems(lambda name, item: names.append(f"//{name}") if hasattr(item, "dtype") else None)
        assert {*names, "/@ppipe_format", "//results/s@op"} <= {item[0] for item in items}
        for item in items:
            path, _, attribute = item[0].partition("@")
            stored = file[path].asstr() if item[1] == TEXT and not attribute else file[path]
            np.testing.assert_array_equal(
                value_of(item), stored.attrs[attribute] if attribute else stored[()]
            )


def test_wrong_calls_are_refused(cpu):
    (cpu.folder / "precious").write_text("not a result")
    script = Script().job(PEAK).array("x", np.arange(6).reshape(2, 3))("axis", 0, "a")("run")
    cases = [
        (("array", "x", 0, 0, 0), "2 the array x has a name that is taken"),
        (("array", "x.a", 0, 0, 0), "2 the array x.a has a name that is taken"),
        (("array", "2x", 0, 0, 0), '2 "2x" cannot name an array'),
        (("array", "y", TEXT, 0, 0), "2 the array y needs a type of numbers"),
        (("array", "y", 0, 0, 33, *[1] * 33), "2 the array y may have 0 to 32 axes"),
        (("array", "y", 0, 0, 1, -1), "2 the array y has a negative length"),
        (("array", "y", 0, 0, 2, 2**40, 2**40), "2 the array y is impossibly large"),
        (("axis", 2, "b"), "2 the array x has no axis 2"),
        (("axis", 1, "a"), "2 the array x needs a name of its own"),
        (("coordinate", 1, 0, 0), "2 the array x has no axis 1 with a name"),
        (("read", "results/peak/values", 3, 8), 'has no numbers, text or group at "results/peak/values"'),
        (("read", "results/peak@absent", 3, 8), "has no numbers, text or group"),
        (("read", "results/peak", 3, 8), "is a group"),
        (("read", "results/peak/value", 9, 8), "holds int64, not float64"),
        (("read", "results/peak/value", 3, 4), "take 8 bytes, not 4"),
        (("box", "provenance/inputs/x/size", 1, 1), "the box does not fit its axis 0"),
        (("open", "precious"), "3 precious is not an HDF5 file"),
    ]
    for words, _ in cases:
        script(*words)
    script("output", "precious")("run")("force")("run")("set", "inputs.x.file", "a.h5")("check")
    script("file", "absent.yaml")("run")
    expected = [text for _, text in cases] + [
        "4 precious exists",
        "both a file and an array",
        "2 absent.yaml",
    ]
    answers = follow(cpu, cpu.backends[0], script)
    for error, text in zip(answers["error"], expected, strict=True):
        assert text in error
    assert answers["done"] == ["", "precious"]


def test_stopping_and_resuming(ppipe, job):
    script = Script()("file", "job.yaml")("set", "run.device", "${DEVICE}")("output", "own.h5")
    script("stop", AND_SAVE)("run")("run")("tree", "provenance/resumed")
    # Exbibytes, which only a callback in mid-run can end.
    script.job({"s": {"op": "sum", "input": "x"}})("array", "x", 0, 0, 2, 2**40, 2**20, 0, 0)
    script("output", "endless.h5")("stop at", AND_SAVE, 1)("run")
    for backend in ppipe.backends:
        answers = follow(ppipe, backend, script)
        assert answers["error"] == [
            "75 interrupted; run it again to resume from own.h5.checkpoint",
            "75 interrupted",
        ]
        assert "resuming from own.h5.checkpoint" in answers["note"] and value_of(answers["item"][0]) == 1
        assert_same_bits(Results(ppipe.folder / "own.h5"), job)
        assert not [name for name in ppipe.names() if "endless" in name or "own.h5." in name]


@pytest.mark.limits
def test_the_callers_settings_neither_matter_nor_change(cpu):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    x = np.arange(1.0, 100)
    script = Script()("own")("round up")("state").job(
        {"s": {"op": "compute", "input": "x / 7", "save": "values"}}
    )
    script.array("x", x)("run")("tree", "results/s/values")("open", "script0")
    script.job({"s": {"op": "prefix-max", "input": "x"}})("array", "x", 0, 0, 1, 10**6, 0)("run")("end")(
        "state"
    )
    answers = follow(cpu, cpu.backends[0], script, preexec_fn=limit)
    assert value_of(answers["item"][0]).tobytes() == (x / 7).tobytes()
    assert answers["error"][1].startswith("4 ") and "too large" in answers["error"][1]
    assert answers["state"][0]["settings"] == answers["state"][1]["settings"]


def test_a_thousand_jobs_leak_nothing(ppipe, pytestconfig):
    """A tenth of that on a device, or in a sample. Four in five fail or are cancelled, each elsewhere."""
    x = np.arange(3000) * 2**50
    inputs = ppipe.write_data({"y": x}, chunks=(1000,), compression="gzip")
    script = Script()
    for _ in range(10):
        script.job(PEAK, inputs=inputs, run={"threads": 2}).array("x", x)
        script("set", "stages.scan", "{op: prefix-min, input: y, compress: gzip}")("run")(
            "tree", "results/peak"
        )
        script("stop at", NOW, 0)("run")("stop at", 0, 0)
        script("set", "stages.peak.input", "x * y")("run")
        script("set", "stages.peak.input", "x[:5] + y")("run")
        script("set", "stages.peak.op", "maximal")("run")
    script("end")("state")
    for backend in ppipe.backends:
        rounds = 20 if backend.name == "cpu" and pytestconfig.getoption("every") == 1 else 2
        answers = follow(ppipe, backend, script, rounds=rounds)
        assert [error.split()[0] for error in answers["error"]] == ["75", "3", "3", "2"] * 10 * rounds
        assert len(answers["done"]) == 10 * rounds
        first, last = answers["state"][rounds // 4], answers["state"][-1]
        # The smallest block that each job could leak would add 24,000 bytes.
        assert last.pop("heap") - first.pop("heap") < (16_000 if rounds == 20 else 200_000)
        assert first == last and last["objects"] == 0


@pytest.mark.threads
def test_two_threads_each_run_a_job(ppipe, job):
    for backend in ppipe.backends:
        scripts = [Script()("file", "job.yaml")("set", "run.threads", 2) for _ in range(2)]
        scripts[0]("set", "run.device", "${DEVICE}")
        # There is one test device, for one job.
        scripts[1]("set", "run.device", "cpu" if backend.name == "test-device" else "${DEVICE}")
        for script in scripts:
            script("set", "run.reader", "h5dread")("run")("tree", "results")
        for answers in follow(ppipe, backend, *scripts):
            assert len(answers["done"]) == 1
            assert_results(answers, job)
