"""`margin` against a maximum-margin classifier that is fitted to every shift of every input."""

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

from job_tools import write_config


def all_shifts(x):
    return np.array([np.roll(image, shift, range(image.ndim)).ravel()
                     for image in x for shift in np.ndindex(image.shape)])


def constraints(upper, lower):
    """Rows c with c . (w, b) >= 1 where w . x + b separates the classes."""
    sides = [all_shifts(x) for x in (upper, lower)]
    return np.vstack([sign * np.c_[side, np.ones(len(side))] for sign, side in zip((1, -1), sides)])


def separator(rows):
    """Any (w, b) that meets the constraints, or None."""
    return linprog(np.zeros(rows.shape[1]), -rows, -np.ones(len(rows)), bounds=(None, None)).x


def classes(shape, gap):
    """The ranges of dc lie `gap` apart, though the first value alone separates the classes."""
    upper, lower = np.random.default_rng(0).normal(size=(2, 3, np.prod(shape)))
    upper[:, 0] += 9
    root = np.sqrt(upper.shape[1])
    upper += (gap + lower.sum(1).max() / root - upper.sum(1).min() / root) / root
    return upper.reshape(3, *shape), lower.reshape(3, *shape)


def job(upper, lower, names):
    return {"data.train": np.vstack([upper, lower]), "data.train_labels": np.repeat(names, 3)}


@pytest.mark.parametrize("shape, names, ranks", [((7,), [4, 2], 1), ((3, 4), [-1, 1], 3)])
def test_the_margin_is_that_of_the_best_separator(pk, shape, names, ranks):
    upper, lower = classes(shape, 0.8)
    rows = constraints(upper, lower)
    best = minimize(lambda v: v[:-1] @ v[:-1], separator(rows), jac=lambda v: np.r_[2 * v[:-1], 0],
                    constraints={"type": "ineq", "fun": lambda v: rows @ v - 1,
                                 "jac": lambda v: rows}, tol=1e-12).x
    length = np.linalg.norm(best[:-1])
    answer = pk.json("margin", job(upper, lower, names), ranks=ranks)
    assert (answer["separable"], answer["upper_class"]) == (True, names[0])
    assert answer["margin"] == pytest.approx(2 / length, rel=1e-6)
    assert answer["threshold"] == pytest.approx(-best[-1] / length, rel=1e-6)


def test_overlapping_ranges_have_no_separator(pk):
    upper, lower = classes((3, 4), -0.01)
    assert separator(constraints(upper, lower)) is None
    answer = pk.json("margin", job(upper, lower, [0, 1]))
    assert answer["separable"] is False and answer["margin"] == pytest.approx(-0.01)


def test_dots(pk):
    answer = pk.json("margin", {"data.train": "builtin:dots", "data.shape": "6x9"})
    assert answer == {"separable": True, "margin": pytest.approx(2 / np.sqrt(54), rel=1e-14),
                      "threshold": 0, "upper_class": 1}


@pytest.mark.parametrize("shape, labels, word", [((6, 4), [0, 1, 2] * 2, "data.classes"),
                                                 ((2, 4, 4, 3), [0, 1], "channel")])
def test_it_needs_two_classes_and_one_channel(pk, shape, labels, word):
    assert word in pk.error("margin", {"data.train": np.ones(shape),
                                       "data.train_labels": np.array(labels)})


def test_it_leaves_the_model_of_a_shared_config_alone(pk):
    path = pk.path(".h5")
    config = write_config(pk, {"data.train": "builtin:dots", "data.shape": "3x3",
                               "output.path": path, "output.overwrite": "true"})
    assert pk.call("run", {}, config).returncode == 0
    written, outcome = path.read_bytes(), pk.call("margin", {}, config, ranks=2)
    assert outcome.returncode == 2 and "trained model" in outcome.stderr
    assert path.read_bytes() == written
