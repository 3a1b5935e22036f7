"""`predict`, from the artifact alone."""

import shutil

import h5py
import numpy as np
import pytest

from driver import Artifact, Driver, relative_error
from reference import problem

MODELS = {"cholesky": {"factor.method": "cholesky", "output.save": "Z,Z_pooled"},
          "eigen": {"factor.method": "eigen", "factor.rank": 30, "output.save": "Z"},
          "nystrom": {"factor.method": "nystrom", "factor.rank": 12, "output.save": "Z_pooled"},
          "none": {"factor.method": "none", "output.save": "gram"}}
DATA = problem(shape=(5, 6, 2))
TEST = {"data.test": DATA["data.test"].transpose(0, 3, 1, 2) * 255}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Their data files are gone. The way to read data is not the default one."""
    pk = Driver(tmp_path_factory.mktemp("models"))
    shared = {**DATA, **TEST, "data.train": DATA["data.train"].transpose(0, 3, 1, 2) * 255,
              "data.layout": "chw", "data.divide_by": 255, "patches.preprocess": "center,whiten",
              "pool.window": 3}
    artifacts = {name: pk.run({**shared, **model}, ranks=2) for name, model in MODELS.items()}
    for path in pk.folder.glob("*.npy"):
        path.unlink()
    return artifacts


@pytest.mark.parametrize("method, ranks", zip(MODELS, [3, 1, 4, 3]))
def test_predict_repeats_the_run(pk, models, method, ranks):
    model = models[method]
    result = pk.predict(model, {**TEST, "data.test_labels": DATA["data.test_labels"]}, ranks=ranks)
    for name in ["scores", *MODELS[method]["output.save"].split(",")]:
        assert relative_error(result[f"test/{name}"], model[f"test/{name}"]) < 1e-10
    assert list(result["test/predictions"]) == list(model["test/predictions"])
    assert result["metrics/test_accuracy"] == model["metrics/test_accuracy"]


@pytest.mark.parametrize("method", ["nystrom", "none"])
def test_the_way_to_read_data_can_be_overridden(pk, models, method):
    result = pk.predict(models[method], {"data.test": DATA["data.test"][:1], "data.layout": "hwc",
                                         "data.divide_by": 1}, ranks=2)
    assert relative_error(result["test/scores"], models[method]["test/scores"][:1]) < 1e-10
    assert "metrics/test_accuracy" not in result


def test_requests_that_do_not_suit_the_model_are_refused(pk, models):
    path = models["nystrom"].path
    assert "5x6x2" in pk.error("predict", {"data.test": np.ones((3, 2, 6, 5))}, path, ranks=2)
    assert "data.test" in pk.error("predict", {}, path)
    assert "kernel.type" in pk.error("predict", {**TEST, "kernel.type": "gaussian"}, path)


def test_the_model_is_never_overwritten(pk, models):
    model = Artifact(shutil.copy(models["none"].path, pk.path(".h5")))
    pk.error("predict", {**TEST, "output.path": model.path, "output.overwrite": "true"}, model.path)
    assert "model/alpha" in model


def nudge(name):
    def change(file):
        file[name][(0,) * file[name].ndim] += 1
    return change


def replace(name, rows):
    def change(file):
        values, attributes = file[name][rows], dict(file[name].attrs)
        del file[name]
        file.create_dataset(name, data=values).attrs.update(attributes)
    return change


def set_attribute(owner, name, change):
    return lambda file: file[owner].attrs.create(name, change(file[owner].attrs[name]))


DAMAGE = {
    "weights": ("nystrom", nudge("model/A")),
    "factor": ("cholesky", nudge("model/factor")),
    "landmarks": ("eigen", nudge("model/landmarks")),
    "whitening": ("none", nudge("model/whitening")),
    "inputs": ("none", nudge("model/inputs")),
    "alpha": ("none", nudge("model/alpha")),
    "classes": ("none", nudge("model/classes")),
    "short weights": ("nystrom", replace("model/A", slice(1))),
    "short inputs": ("none", replace("model/inputs", slice(1))),
    "missing weights": ("nystrom", lambda file: file.pop("model/A")),
    "missing classes": ("nystrom", lambda file: file.pop("model/classes")),
    "rank": ("nystrom", set_attribute("model", "rank", lambda rank: rank << 40)),
    "config": ("eigen", set_attribute("/", "config", lambda text: text.replace("cyclic", "zero"))),
}


@pytest.mark.parametrize("part", DAMAGE)
def test_damage_is_found(pk, models, part):
    method, change = DAMAGE[part]
    path = shutil.copy(models[method].path, pk.path(".h5"))
    with h5py.File(path, "r+") as file:
        change(file)
    assert "damaged" in pk.error("predict", TEST, path, ranks=1 + len(part) % 3)


def test_other_files_are_refused(pk, models):
    newer, cut, foreign = (pk.path(".h5") for _ in range(3))
    whole = models["nystrom"].path.read_bytes()
    newer.write_bytes(whole)
    with h5py.File(newer, "r+") as file:
        file.attrs["format_version"] = 2
    cut.write_bytes(whole[:len(whole) // 2])
    h5py.File(foreign, "w").close()
    assert "newer" in pk.error("predict", TEST, newer, ranks=2)
    assert "truncated" in pk.error("predict", TEST, cut, ranks=2)
    assert "not a patchkern artifact" in pk.error("predict", TEST, foreign)
    assert "No such file" in pk.error("predict", TEST, pk.path(".h5"))
