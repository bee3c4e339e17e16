"""Public files, with h5py as the oracle. They run when PPIPE_CORPUS names a folder of them."""

import os
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (lets h5py read these files)
import numpy as np
import oracle
import pytest
from harness import assert_same_bits

FOLDER = Path(os.environ.get("PPIPE_CORPUS", "absent"))
FILES = sorted(
    str(path.relative_to(FOLDER)) for path in FOLDER.rglob("*") if path.is_file() and h5py.is_hdf5(path)
)
NOY = "pyfive/noy_AERmonZ_UKESM1-0-LL_piControl_r1i1p1f2_gnz_200001-200012.nc"

# What cannot be read, and a word of the refusal.
REFUSED = {
    ("hdf5/tfilters.h5", "/external"): "ext1.bin",
    ("hdf5/tfilters.h5", "/myfilter"): "filter 405",
    ("hdf5/vds-eiger.h5", "/VDS-Eiger"): "f-1.h5",
    ("pytables/Tables_lzo1_shuffle.h5", None): "filter 305 (lzo)",
    ("hdf5_plugins/h5ex_d_blosc2.h5", None): "filter 32026 (blosc2)",
    ("hdf5_plugins/h5ex_d_bzip2.h5", None): "filter 307 (bzip2)",
    ("hdf5_plugins/h5ex_d_zfp.h5", None): "filter 32013 (zfp)",
}


def numeric_fields(type_id, prefix=()):
    kind = type_id.get_class()
    if kind == h5py.h5t.ARRAY:
        yield from numeric_fields(type_id.get_super(), prefix)
    elif kind == h5py.h5t.COMPOUND:
        for k in range(type_id.get_nmembers()):
            yield from numeric_fields(
                type_id.get_member_type(k), (*prefix, type_id.get_member_name(k).decode())
            )
    elif kind in (h5py.h5t.INTEGER, h5py.h5t.FLOAT, h5py.h5t.ENUM, h5py.h5t.BITFIELD):
        yield prefix, type_id


def read_as_ppipe_should(dataset, field, leaf):
    """Asks libhdf5 for just this field, converted to the type that the manual promises."""
    size = leaf.get_size()
    if leaf.get_class() == h5py.h5t.FLOAT:
        dtype = np.dtype("f4" if size == 2 or leaf in (h5py.h5t.IEEE_F32LE, h5py.h5t.IEEE_F32BE) else "f8")
    else:
        base = leaf.get_super() if leaf.get_class() == h5py.h5t.ENUM else leaf
        dtype = np.dtype(f"{'i' if base.get_class() == h5py.h5t.INTEGER and base.get_sign() else 'u'}{size}")
    if dataset.shape is None or "MATLAB_empty" in dataset.attrs:
        return np.zeros(dataset[()][::-1] if dataset.shape else 0, dtype)
    cell = []

    def narrowed(type_id, names):
        if type_id.get_class() == h5py.h5t.ARRAY:
            cell.extend(type_id.get_array_dims())
            return h5py.h5t.array_create(narrowed(type_id.get_super(), names), type_id.get_array_dims())
        if not names:
            is_bits = leaf.get_class() == h5py.h5t.BITFIELD
            return getattr(h5py.h5t, f"STD_B{8 * size}LE") if is_bits else h5py.h5t.py_create(dtype)
        inner = narrowed(type_id.get_member_type(type_id.get_member_index(names[0].encode())), names[1:])
        compound = h5py.h5t.create(h5py.h5t.COMPOUND, inner.get_size())
        compound.insert(names[0].encode(), 0, inner)
        return compound

    memory_type = narrowed(dataset.id.get_type(), field)
    values = np.zeros((*dataset.shape, *cell), dtype)
    if values.size:
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, memory_type)
    return values


@pytest.mark.parametrize("name", FILES)
def test_every_numeric_dataset_and_field(ppipe, corpus, name, monkeypatch, unavailable):
    path, datasets, inputs, arrays = corpus / name, [], {}, {}
    monkeypatch.chdir(path.parent)  # where h5py looks for external storage
    with h5py.File(path) as file:
        file.visititems(lambda _, found: datasets.append(found) if isinstance(found, h5py.Dataset) else None)
        dataset_is_filtered = [dataset.id.get_create_plist().get_nfilters() for dataset in datasets]
        has_szip = any(dataset.id.get_create_plist().get_filter_by_id(4) for dataset in datasets)
        for dataset in datasets:
            refusal = REFUSED.get((name, dataset.name), REFUSED.get((name, None)))
            for field, leaf in numeric_fields(dataset.id.get_type()):
                spec = {"file": str(path), "dataset": dataset.name, "raw": True} | (
                    {"field": ".".join(field)} if field else {}
                )
                if refusal:
                    assert refusal in ppipe.fail(
                        {"inputs": {"x": spec}, "stages": {"s": {"op": "max", "input": "x"}}},
                        3,
                        env={"HDF5_PLUGIN_PATH": "/absent"},
                    )
                elif (dataset.size or 0) < 2**30:  # the others are below
                    arrays[f"x{len(inputs)}"] = read_as_ppipe_should(dataset, field, leaf)
                    inputs[f"x{len(inputs)}"] = spec
    stages = {f"of_{key}": {"op": "compute", "input": key, "save": "values"} for key in inputs}
    job = ppipe.write_config({"inputs": inputs, "stages": stages, "output": "out.h5"})
    if has_szip and "filter 4 (szip), which this build lacks" in ppipe.call("run", job).stderr:
        unavailable("this libhdf5 was built without szip")
    for setting in ["reader=auto", "reader=h5dread", "decode=gpu-unchecked"] if inputs else []:
        if setting == "decode=gpu-unchecked" and not any(dataset_is_filtered):
            continue
        results = ppipe.run(
            {"inputs": inputs, "stages": stages},
            "--set",
            f"run.{setting}",
            env={"HDF5_PLUGIN_PATH": "/absent"},
        )
        for key, array in arrays.items():
            np.testing.assert_array_equal(
                results[f"of_{key}"]["values"], array, f"{inputs[key]} with {setting}", strict=True
            )


def one_input(corpus, name, dataset, **rest):
    return {"x": {"file": str(corpus / name), "dataset": dataset, **rest}}


@pytest.mark.big
def test_indices_beyond_32_bits(ppipe, corpus):
    stages = {
        "top": {"op": "max", "input": "x"},
        "some": {"op": "filter-count", "input": "x", "where": "x > 0"},
    }
    real = ppipe.only("cpu", "gpu")
    huge = real.run(
        {"inputs": one_input(corpus, "jhdf/tiny_huge_1d_over_maxint.hdf5", "huge_1d"), "stages": stages}
    )
    assert (huge["top"]["value"], huge["top"]["index"], huge["some"]["count"]) == (88, 2_147_483_662, 8)
    big = real.run({"inputs": one_input(corpus, "hdf5/tbigdims.h5", "dset4gb"), "stages": stages})
    assert (big["top"]["value"], big["top"]["index"]) == (19, 4_294_967_305)


@pytest.mark.parametrize("raw", [True, False])
def test_five_stages_on_climate_model_output(ppipe, corpus, raw):
    stages = {
        "rich": {"op": "filter-count", "input": "x", "where": "x > 1e-8", "save": ["values", "indices"]},
        "top": {"op": "max", "input": "x"},
        "bins": {"op": "histogram", "input": "x", "bins": 50},
        "rising": {"op": "prefix-max", "input": "x", "save": ["values", "records"]},
        "front": {"op": "skyline", "input": "x[:, :, 70]", "sense": "max"},
    }
    results = ppipe.run({"inputs": one_input(corpus, NOY, "noy", raw=raw), "stages": stages})
    with h5py.File(corpus / NOY) as file:
        assert_same_bits(
            results, oracle.run({"x": oracle.Array.of(file["noy"][()], None if raw else 1e20)}, stages)
        )
    assert (results["top"]["value"], results["top"]["n_missing"]) == (
        (np.float32(1e20), 0) if raw else (np.float32(1.878339e-08), 108)
    )


def test_unsigned_comes_before_scaling(ppipe, corpus):
    name = "netcdf4-python/20171025_2056.Cloud_Top_Height.nc"
    results = ppipe.run(
        {"inputs": one_input(corpus, name, "HT"), "stages": {"s": {"op": "max", "input": "x"}}}
    )
    with h5py.File(corpus / name) as file:
        assert results["s"]["value"] == 50558 * float(file["HT"].attrs["scale_factor"][0])


def test_the_published_nba_skyline(ppipe, corpus):
    table = np.loadtxt(corpus / "skybench/nba-U-8-17264.csv", delimiter=",", usecols=range(8))
    rows = ppipe.stage(table, op="skyline")["indices"]
    assert (len(rows), rows.sum()) == (1796, 15_225_613)
    assert len(ppipe.stage(table, op="skyline", sense="max")["indices"]) == 738


def test_links(ppipe, corpus):
    def config(link):
        return {
            "inputs": one_input(corpus, "jhdf/test_file.hdf5", f"links_group/{link}"),
            "stages": {"s": {"op": "sum", "input": "x"}},
        }

    with h5py.File(corpus / "jhdf/test_file.hdf5") as file:
        for link in ["external_link", "soft_link_to_int8"]:
            assert ppipe.run(config(link))["s"]["count"] == file["links_group"][link].size
    for link in ["broken_soft_link", "external_link_to_missing_file"]:
        assert "is a link to" in ppipe.fail(config(link), 3)
