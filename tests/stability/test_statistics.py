"""Each figure against its definition."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy import stats

from gpuens import Ensemble
from gpuens.stability import pairs
from gpuens.stability.misfit import cut_of, scatter_of
from gpuens.stability.reference import PrincipalAxes
from gpuens.stability.verdict import Evidence
from tests import oracles
from tests.examples import noisy_table, random_table, small_tables


def pair_values(table):
    return oracles.coassociation(table)[np.triu_indices(len(table), 1)]


def check_distribution(table):
    values = pair_values(table)
    cdf, area = pairs.distribution(Ensemble(table).table.whole())
    assert_allclose(cdf, [np.mean(values <= step / 100) for step in range(101)])
    steps = np.unique([0, *values, 1])
    assert area == pytest.approx(
        np.diff(steps) @ [np.mean(values <= x) for x in steps[:-1]], abs=1e-6
    )
    pac = np.mean((values > 0.1) & (values <= 0.9))
    assert pairs.pac_of(cdf[None])[0] == pytest.approx(pac)
    assert pairs.ambiguous_share(Ensemble(table).table.whole()) == pytest.approx(pac)


@pytest.mark.parametrize("holes", [0, 0.3])
def test_cdf_area_and_pac(backend, holes):
    # With ten members and no holes, shares fall exactly on the steps and on PAC's bounds.
    check_distribution(noisy_table([9, 8, 6], 10, 0.15, holes)[0])


def test_cdf_over_several_blocks(fast_backend, monkeypatch):
    monkeypatch.setattr(fast_backend, "CHUNK_ITEMS", 1000)
    check_distribution(noisy_table([200, 57], 50, 0.2, 0.2)[0])


@given(small_tables.filter(lambda table: len(table) > 1))
def test_cdf_of_any_table(table):
    check_distribution(table)


def literal_item_consensus(table, labels):
    matrix = oracles.coassociation(table)
    out = np.ones((len(table), labels.max() + 1))
    for i, cluster in np.ndindex(out.shape):
        if others := [j for j in np.flatnonzero(labels == cluster) if j != i]:
            out[i, cluster] = matrix[i, others].mean()
    return out


def test_item_consensus_with_a_lone_and_an_unlabelled_sample(backend):
    table, labels = noisy_table([9, 8], 12, 0.3, 0.2)
    table[0], labels[0], labels[1] = -1, -1, 2
    found = pairs.item_consensus(Ensemble(table).table.whole(), labels, np.random.default_rng(0))
    assert_allclose(found, literal_item_consensus(table, labels), atol=1e-6)


def test_sampled_item_consensus_keeps_small_clusters_exact(fast_backend, monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIR_ROWS", 120)
    table, labels = noisy_table([400, 4], 30, 0.3, 0.2)
    found = pairs.item_consensus(Ensemble(table).table.whole(), labels, np.random.default_rng(0))
    errors = np.abs(found - literal_item_consensus(table, labels)).max(axis=0)
    assert 1e-4 < errors[0] < 0.06
    assert errors[1] < 1e-6


def test_scatter_and_cut(backend):
    points = np.random.default_rng(0).standard_normal((40, 3)).astype(np.float32)
    points -= points.mean(axis=0)
    table = random_table(40, 5, 4, holes=0.2)
    neighbours = oracles.squared_distances(points, points).argsort(axis=1)[:, 1:11]
    scatters, cuts = [], []
    for labels in table.T:
        clusters = [np.flatnonzero(labels == c) for c in set(labels) - {-1}]
        within = sum(points[rows].var(axis=0).sum() * len(rows) for rows in clusters)
        scatters.append(within / (labels >= 0).sum() / points.var(axis=0).sum())
        cuts.append(0)
        for rows in clusters:
            ends = [j for j in neighbours[rows].ravel() if labels[j] >= 0]
            cuts[-1] += (sum(j not in rows for j in ends) + 1) / (len(ends) + 1)
    for misfit, expected in (scatter_of, scatters), (cut_of, cuts):
        found = misfit(backend.to_device(points))(Ensemble(table).table.whole())
        assert found == pytest.approx(np.log(np.median(expected)), abs=1e-5)


@pytest.mark.parametrize("shape", [(60, 4), (9, 30)])
@pytest.mark.parametrize("uniform", [False, True])
def test_references_have_exactly_the_mean_and_covariance(backend, shape, uniform):
    rng = np.random.default_rng(0)
    X = 50 + rng.exponential(size=shape).cumsum(axis=1)
    axes = PrincipalAxes.of(backend.to_device(X), backend.xp.arange(len(X)), shape[1], rng)
    reference = backend.to_host(axes.restore(axes.draw(rng, uniform)))
    assert_allclose(reference.mean(axis=0), X.mean(axis=0), atol=1e-3)
    assert_allclose(np.cov(reference.T), np.cov(X.T), atol=1e-3)
    assert np.abs(reference - X).max() > 1


@pytest.mark.parametrize(("uniform", "kurtosis"), [(False, 0), (True, -1.2)])
def test_references_have_their_own_shape(uniform, kurtosis):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(5000, 2))
    cloud = PrincipalAxes.of(X, np.arange(5000), 2, rng).draw(rng, uniform)
    assert_allclose(stats.kurtosis(cloud), kurtosis, atol=0.2)


def evidence(gaps, pac=(0.1, 0.1, 0.1), uniform_shift=0.0, n_resamples=50):
    references = np.linspace(-0.02, 0.02, 10)[:, None] + np.zeros(3)
    return Evidence(
        np.array([2, 3, 4]), n_resamples, np.array(pac), references + 0.3, -np.array(gaps),
        references, references - uniform_shift,
    )  # fmt: skip


def test_p_values_are_corrected_t_tests():
    found = evidence([0.05, 0.02, -0.1])
    tests = [
        stats.ttest_ind([x], found.gaussian_misfits[:, 0], alternative="less") for x in found.misfit
    ]
    assert_allclose(found.p_gaussian, [min(1, 3 * test.pvalue) for test in tests])


@pytest.mark.parametrize(
    ("given_evidence", "best"),
    [
        (evidence([0.01, 0.02, 0.0]), 1),
        (evidence([0.5, 1.0, 0.9]), 3),
        (evidence([0.5, 1.0, 0.9], uniform_shift=1), 1),
        (evidence([0.9, 1.0, 1.0], pac=[0.01, 0.2, 0.2]), 2),
        (evidence([0.5, 1.0, 0.9], pac=[0.3, 0.3, 0.3]), 1),
        (evidence([1.0, 0.9, 0.9], pac=[0, 0, 0.01]), 3),
        (evidence([1.0, 0.5, 0.5], pac=[0, 0, 0.01]), 2),
        (evidence([1.0, 0.9, 0.9], pac=[0, 0, 0.01], n_resamples=3), 2),
    ],
)
def test_the_rule(given_evidence, best):
    assert given_evidence.best_k == best


def test_only_borderline_evidence_asks_for_more_references():
    assert [evidence([0, gap, 0]).in_doubt for gap in (0, 0.04, 1)] == [False, True, False]
