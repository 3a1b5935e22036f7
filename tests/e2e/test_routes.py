"""From inputs to K, Q, Z and H, on every route, against the reference."""

import os

import numpy as np
import pytest

from driver import relative_error
from reference import Reference, coefficients, feature_grams, ntk, pinv, problem

ROUTES = {"cholesky": {"factor.method": "cholesky"},
          "eigen": {"factor.method": "eigen"},
          "nystrom": {"factor.method": "nystrom", "factor.rank": 2000},  # above that of the data
          "none": {"factor.method": "none"}}
SOLVERS = [{}, {"solve.method": "ridge", "solve.lambda": 0.03}]
DRAWN_JOBS = int(os.environ.get("PATCHKERN_DRAWN_JOBS", 24))


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_reference_scores(pk, route, ranks):
    settings = {**problem(), **ROUTES[route], **SOLVERS[ranks % 2], "pool.window": "2x3",
                "output.save": "gram", "run.block": [64, 5, 7, 16][ranks - 1]}
    artifact = pk.run(settings, ranks=ranks)
    train, test = Reference(settings).grams()
    alpha = coefficients(settings, train)
    assert relative_error(artifact["train/gram"], train) < 1e-11
    assert relative_error(artifact["train/scores"], train @ alpha) < 1e-9
    assert relative_error(artifact["test/scores"], test @ alpha) < 1e-9
    assert artifact["metrics/rkhs_norm"] == pytest.approx(np.sqrt(np.sum(alpha * (train @ alpha))))
    predictions = np.argmax(test @ alpha, axis=1)
    assert list(artifact["test/predictions"]) == list(predictions)
    assert artifact["metrics/test_accuracy"] == np.mean(predictions == settings["data.test_labels"])
    assert artifact["ranks"] == ranks


def drawn_job(seed):
    """Any shape, geometry, preprocessing, kernel and route."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def pair(most):
        return "x".join(str(random.integers(1, limit + 1)) for limit in most)

    shape = pick((13,), (4, 7), (6, 5), (5, 4, 3), (1, 9, 2), (4, 3, 17))
    plane = shape[:2] if len(shape) > 1 else (1, *shape)
    kernel = pick("ntk", "ntk", "gaussian", "inverse-polynomial")
    steps = list(random.permutation(["center", "contrast", "whiten", "unit"])[:random.integers(4)])
    if kernel == "inverse-polynomial":
        steps.append(pick("unit", "contrast"))
    settings = {**problem(pick(2, 5, 9), shape, 2, seed), **ROUTES[pick(*ROUTES)],
                "patches.size": pair(plane), "patches.stride": pair((3, 3)),
                "patches.boundary": pick("cyclic", "valid", "zero"), "kernel.type": kernel,
                "data.divide_by": pick(1, 3), "run.block": pick(1, 3, 64), "output.save": "gram"}
    if steps:
        settings["patches.preprocess"] = ",".join(steps)
    if kernel == "gaussian":
        settings["kernel.gamma"] = pick(0.05, 1)
    if pick(True, True, False):
        settings["pool.window"] = pair(Reference(settings).grid)
        settings["pool.stride"] = pair((3, 3))
    return {**settings, **SOLVERS[1]}, pick(1, 1, 2, 3, 4)


@pytest.mark.parametrize("seed", range(DRAWN_JOBS))
def test_drawn_jobs_match_the_reference(pk, seed):
    settings, ranks = drawn_job(seed)
    train, test = Reference(settings).grams()
    if not train.any():
        assert "blank" in pk.error("run", settings, ranks=ranks)
        return
    artifact = pk.run(settings, ranks=ranks)
    # A factor leaves out up to t = 1e-10 of K's diagonal, and so up to sqrt(t) of a test column.
    exact = settings["factor.method"] == "none"
    assert relative_error(artifact["train/gram"], train) < (1e-12 if exact else 1e-8)
    assert relative_error(artifact["test/gram"], test) < (1e-12 if exact else 1e-5)
    scores = artifact["test/gram"] @ coefficients(settings, artifact["train/gram"])
    assert artifact["test/scores"] == pytest.approx(scores, abs=1e-8)  # targets are +1 and -1


@pytest.mark.parametrize("route, ranks", [("cholesky", 3), ("eigen", 2)])
def test_dense_features_follow_their_definition(pk, route, ranks):
    settings = {**problem(6), **ROUTES[route], "pool.window": 3, "pool.stride": 2,
                "output.save": "K,Z,Z_pooled", "run.block": 11}
    artifact, reference = pk.run(settings, ranks=ranks), Reference(settings)
    k = reference.k(reference.train, reference.train)
    q = np.concatenate(artifact["train/Z"])
    assert relative_error(artifact["train/K"], k) < 1e-12
    assert relative_error(q @ q.T, k) < 1e-11
    assert artifact["metrics/rank"] == q.shape[1] == pinv(k, 1e-12)[1] < len(k)
    wanted = reference.k(reference.test, reference.train) @ np.linalg.pinv(q).T
    assert relative_error(np.concatenate(artifact["test/Z"]), wanted) < 1e-8
    for split in ("train", "test"):
        pooled = artifact[f"{split}/Z_pooled"]
        assert relative_error(pooled, reference.pool @ artifact[f"{split}/Z"]) < 1e-11
        scores = np.einsum("nwr,kwr->nk", pooled, artifact["model/A"])
        assert relative_error(artifact[f"{split}/scores"], scores) < 1e-10


@pytest.mark.parametrize("route", ["cholesky", "eigen", "nystrom"])
def test_a_capped_factor_is_the_same_on_any_grid(pk, route):
    settings = {**problem(), **ROUTES[route], "factor.rank": 20, "pool.window": 2,
                "output.save": "Z,Z_pooled,gram"}
    one, many = pk.run(settings), pk.run({**settings, "run.block": 3}, ranks=4)
    assert relative_error(many["test/scores"], one["test/scores"]) < 1e-9
    assert relative_error(many["test/gram"], feature_grams(one)[1]) < 1e-10
    reference = Reference(settings)
    k = reference.k(reference.train, reference.train)
    q = np.concatenate(many["train/Z"])
    left = np.linalg.eigvalsh(k - q @ q.T)
    assert q.shape[1] == 20 and left[0] > -1e-11
    assert many["metrics/residual_trace"] == pytest.approx(left.sum() / np.trace(k), rel=1e-9)
    if route == "eigen":
        assert left[-1] == pytest.approx(np.linalg.eigvalsh(k)[-21], rel=1e-9)


def test_the_seed_changes_the_nystrom_pivots(pk):
    settings = {**problem(), **ROUTES["nystrom"], "factor.rank": 10}
    first, second = (pk.run({**settings, "run.seed": seed})["model/landmarks"] for seed in (0, 1))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("route", ["none", "nystrom"])
@pytest.mark.parametrize("kernel, offset", [("ntk", 0), ("gaussian", 1e5)])
def test_single_precision_is_close(pk, route, kernel, offset):
    settings = {**problem(), **ROUTES[route], **SOLVERS[1], "kernel.type": kernel,
                "kernel.precision": "single", "output.save": "gram"}
    settings["data.train"] += offset
    settings["data.test"] += offset
    artifact = pk.run(settings, ranks=2)
    train, test = Reference(settings).grams()
    assert relative_error(artifact["test/gram"], test) < 1e-5
    assert relative_error(artifact["test/scores"], test @ coefficients(settings, train)) < 1e-3


def test_single_precision_takes_no_pivots_that_magnify_its_round_off(pk):
    settings = {**problem(60), "kernel.type": "gaussian", "kernel.gamma": 0.002,
                "factor.method": "nystrom", "factor.rank": 200, "solve.method": "ridge",
                "solve.lambda": 1e-3}
    single = pk.run({**settings, "kernel.precision": "single"})
    double = pk.run({**settings, "factor.tolerance": 1e-5})
    assert "single precision" in single.log and single["metrics/rank"] == double["metrics/rank"]
    assert relative_error(single["test/scores"], double["test/scores"]) < 1e-2


def test_nystrom_on_nearly_blank_inputs(pk):
    settings = {"data.train": "builtin:dots", "data.shape": "300x300", "factor.method": "nystrom",
                "factor.rank": 2, "output.save": "Z"}
    artifact = pk.run(settings, ranks=2)
    trace = 2 * 9 * 2  # nine patches of each input hold its dot, and ntk(z, z) = 2 |z|^2
    left = 1 - np.sum(artifact["train/Z"] ** 2) / trace
    assert artifact["metrics/residual_trace"] == pytest.approx(left, abs=1e-9)
    assert "factor.sample" in pk.error("run", {**settings, "factor.sample": 8}, ranks=2)


def test_eigenvectors_have_the_same_signs_on_any_grid(pk):
    settings = {**problem(28), "factor.method": "eigen", "factor.rank": 12}
    assert relative_error(pk.run(settings, ranks=2)["test/Z"], pk.run(settings)["test/Z"]) < 1e-7
    equal = {"data.train": np.eye(6), "patches.size": "full", "factor.method": "eigen",
             "factor.rank": 3, "solve.method": "none"}
    assert "equal eigenvalues" in pk.run(equal).log


@pytest.mark.parametrize("kernel", ["ntk", "gaussian"])
def test_repeated_and_parallel_patches_keep_their_weight(pk, kernel):
    """Few values, of either sign, so that most patches are equal, multiples or opposite."""
    x = np.random.default_rng(0).choice([0, 0, 0, 1, 2, -2, 0.3], size=(7, 11, 12))
    settings = {"data.train": x[:5], "data.test": x[5:], "patches.size": 2, "kernel.type": kernel,
                "factor.method": "none", "solve.method": "none", "pool.window": 10,
                "pool.stride": 1}
    artifact, (train, test) = pk.run(settings, ranks=2), Reference(settings).grams()
    assert relative_error(artifact["train/gram"], train) < 1e-12
    assert relative_error(artifact["test/gram"], test) < 1e-12


@pytest.mark.parametrize("precision, tolerance", [("double", 1e-12), ("single", 1e-6)])
@pytest.mark.parametrize("ranks", [1, 3])
def test_patches_shared_between_images_of_several_blocks(pk, precision, tolerance, ranks):
    """Signals this long make blocks of 9 columns. Their scales differ by up to 1e12."""
    rng = np.random.default_rng(1)
    x = np.zeros((25, 2100))
    x[:, :40] = rng.choice([0, 0, 1, 2, 0.3], (25, 40)) * 10.0 ** rng.integers(-6, 7, (25, 1))
    settings = {"data.train": x[:22], "data.test": x[22:], "patches.size": 4,
                "kernel.precision": precision, "factor.method": "none", "solve.method": "none"}
    artifact, reference = pk.run(settings, ranks=ranks), Reference(settings)
    patches = [z[z.any(1)] for z in [*reference.train, *reference.test]]
    wanted = np.array([[ntk(a, b).sum() / 2100**2 for b in patches[:22]] for a in patches])
    got = np.vstack([artifact["train/gram"], artifact["test/gram"]])
    assert np.abs(got / wanted - 1).max() < tolerance


def test_more_inputs_than_one_tile_holds(pk):
    settings = {**problem(700, (12,)), **ROUTES["none"], **SOLVERS[1], "patches.size": "full"}
    artifact = pk.run(settings, ranks=3)
    train, test = Reference(settings).grams()
    assert relative_error(artifact["train/gram"], train) < 1e-12
    assert relative_error(artifact["test/scores"], test @ coefficients(settings, train)) < 1e-9


def test_features_alone_need_no_labels(pk):
    data = problem()
    settings = {"data.train": data["data.train"], "data.test": data["data.test"],
                "solve.method": "none"}
    artifact = pk.run(settings)
    assert relative_error(feature_grams(artifact)[1], Reference(settings).grams()[1]) < 1e-9
    assert "test/scores" not in artifact
