"""`bound` against its defining series, summed term by term in 40 digits."""

import mpmath
import pytest
from mpmath import factorial, mpf, pi, sqrt

from reference import problem

POLYNOMIAL = [0.5, -2, 0, 0.25]


def coefficient(activation, j):
    """The size of a_j; signs do not matter."""
    if activation == "polynomial":
        return mpf(POLYNOMIAL[j]) if j < len(POLYNOMIAL) else 0
    if activation == "smooth-hinge":
        return [1 / (2 * sqrt(pi)), mpf(0.5)][j] if j < 2 else coefficient("erf", j - 1) / (2 * j)
    if j % 2 == 0:
        return 0
    return 1 / factorial(j) if activation == "sin" else 2 / (sqrt(pi) * factorial(j // 2) * j)


def series(kernel, activation, norm, gamma):
    def term(j):
        weight = mpf(2) ** (j + 1)
        if kernel == "gaussian":
            weight = factorial(j) * mpmath.exp(2 * gamma) / mpf(2 * gamma) ** j
        return weight * coefficient(activation, j) ** 2 * mpf(norm) ** (2 * j)

    with mpmath.workdps(40):
        terms = [term(j) for j in range(1400)]
        assert sum(terms[-2:]) < 1e-20 * sum(terms)
        return float(sqrt(sum(terms)))


def request(kernel, activation, norm, gamma=1):
    settings = {"kernel.type": kernel, "patches.preprocess": "unit", "bound.activation": activation,
                "bound.filter_norm": norm, "bound.output_norm": 0.5, "bound.filters": 7,
                "bound.outputs": 9}
    if kernel == "gaussian":
        settings["kernel.gamma"] = gamma
    if activation == "polynomial":
        settings["bound.coefficients"] = ",".join(map(str, POLYNOMIAL))
    return settings


# In the last case of each kernel, C^2 can overflow a double although C does not.
@pytest.mark.parametrize("kernel, norm, gamma", [
    ("inverse-polynomial", 1e-7, None), ("inverse-polynomial", 1.5, None),
    ("inverse-polynomial", 14, None),
    ("gaussian", 1e-7, 0.1), ("gaussian", 1.38, 2), ("gaussian", 15, 400)])
@pytest.mark.parametrize("activation", ["sin", "erf", "smooth-hinge", "polynomial"])
def test_the_norm_matches_its_series(pk, kernel, activation, norm, gamma):
    answer = pk.json("bound", request(kernel, activation, norm, gamma))
    wanted = series(kernel, activation, norm, gamma)
    assert answer["finite"] is True
    assert answer["c_sigma"] == pytest.approx(wanted, rel=1e-11, abs=0)
    assert answer["radius"] == pytest.approx(wanted * 0.5 * 7 * 3, rel=1e-11, abs=0)


def test_erf_is_finite_up_to_the_edge_and_no_further(pk):
    at_edge = pk.json("bound", request("gaussian", "erf", 2, 4))
    assert at_edge["c_sigma"] == pytest.approx(float(mpmath.exp(4)), rel=1e-12)
    in_decimal = pk.json("bound", request("gaussian", "erf", 0.1, 0.01))
    assert in_decimal["c_sigma"] == pytest.approx(float(mpmath.exp(0.01)), rel=1e-12)
    for activation in ("erf", "smooth-hinge"):
        past = pk.json("bound", request("gaussian", activation, 2.000001, 4))
        assert (past["finite"], past["c_sigma"], past["radius"]) == (False, None, None)
        assert "gamma" in past["reason"]


@pytest.mark.parametrize("kernel, activation, word", [("ntk", "sin", "ntk"),
                                                      ("gaussian", "relu", "relu")])
def test_what_has_no_bound_is_refused(pk, kernel, activation, word):
    assert word in pk.error("bound", request(kernel, activation, 1))


def test_data_gives_the_outputs_and_is_checked_against_the_lemma(pk):
    settings = {**problem(classes=4), **request("gaussian", "sin", 1)}
    del settings["bound.outputs"]
    answer = pk.json("bound", settings)
    assert answer["radius"] == pytest.approx(answer["c_sigma"] * 0.5 * 7 * 2)
    assert "warning" in pk.call("bound", settings).stderr  # unit leaves blank patches at 0
    assert "warning" not in pk.call("bound", {**settings,
                                              "data.train": settings["data.train"] + 1}).stderr
