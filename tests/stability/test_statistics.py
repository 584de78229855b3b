"""Each figure against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.cluster import AgglomerativeClustering

from gpuens import Ensemble
from gpuens.stability import pairs
from gpuens.stability.clarity import count_islands, held_out_silhouette, size_entropy
from gpuens.stability.cohort import Cohort
from gpuens.stability.misfit import cut_of, scatter_of
from gpuens.stability.nulls import KINDS
from gpuens.stability.skewed import SkewedCloud, with_one_peak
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


def test_separation_and_entropy(backend):
    points = np.random.default_rng(0).standard_normal((40, 3)).astype(np.float32)
    table = random_table(40, 5, 4)
    for member, labels in enumerate(table.T):
        labels[8 * member : 8 * member + 8] = -1
    silhouettes, entropies = [], []
    for labels in table.T:
        clusters = [points[labels == c] for c in set(labels) - {-1}]
        centres = np.array([rows.mean(axis=0) for rows in clusters])
        nearest = np.sort(oracles.squared_distances(points[labels < 0], centres)) ** 0.5
        silhouettes.append(np.mean(1 - nearest[:, 0] / nearest[:, 1]))
        entropies.append(stats.entropy([len(rows) for rows in clusters]))
    whole, rng = Ensemble(table).table.whole(), np.random.default_rng(0)
    found = held_out_silhouette(backend.to_device(points), whole, rng)
    assert found == pytest.approx(np.median(silhouettes), abs=1e-5)
    assert size_entropy(whole) == pytest.approx(np.median(entropies))


def test_a_single_cluster_has_no_separation():
    points, table = np.eye(6, dtype=np.float32), Ensemble(np.zeros((6, 3), int)).table.whole()
    assert held_out_silhouette(points, table, np.random.default_rng(0)) == 0


def test_islands_are_groups_and_not_repeated_values(fast_backend):
    rng = np.random.default_rng(0)
    groups = rng.random((84, 2)) + np.arange(84)[:, None] % 7 * 10
    assert count_islands(groups.astype(np.float32)) == 7
    assert count_islands(rng.integers(5, size=(2000, 2)).astype(np.float32)) == 1


def nulls_of(X):
    return Cohort.of(X, "euclidean", AgglomerativeClustering(), 2, 0.8, 0).nulls


@pytest.mark.parametrize("shape", [(60, 4), (9, 30)])
@pytest.mark.parametrize("kind", KINDS)
def test_references_have_exactly_the_mean_and_covariance(backend, shape, kind):
    rng = np.random.default_rng(0)
    X = 50 + rng.exponential(size=shape).cumsum(axis=1)
    nulls = nulls_of(backend.to_device(X))
    reference = backend.to_host(nulls.axes.restore(nulls.draw(kind, rng)))
    assert_allclose(reference.mean(axis=0), X.mean(axis=0), atol=1e-3)
    assert_allclose(np.cov(reference.T), np.cov(X.T), atol=2e-3)
    assert np.abs(reference - X).max() > 1


def test_references_have_their_own_shape(fast_backend):
    rng = np.random.default_rng(0)
    X = np.c_[100 * rng.triangular(-1, 0, 1, 5000), rng.laplace(size=5000)]
    gaussian, uniform = (stats.kurtosis(nulls_of(X).draw(kind, rng)) for kind in KINDS[:2])
    assert_allclose(gaussian, 0, atol=0.2)
    assert_allclose(uniform, [-1.2, stats.kurtosis(X[:, 1])], atol=0.3)


def test_a_skewed_cloud_keeps_skew_and_correlation_but_no_valley():
    rng = np.random.default_rng(0)
    shared, own, other = rng.standard_normal((3, 4000))
    columns = np.array([np.exp(shared), -np.exp((shared + own) / 2), other + 10 * (own > 0)])
    drawn = SkewedCloud.like(columns, rng).draw(rng).T
    assert_allclose(stats.skew(drawn[:2], axis=1), stats.skew(columns[:2], axis=1), rtol=0.05)
    assert_allclose(*(stats.spearmanr(*each[:2])[0] for each in (drawn, columns)), atol=0.03)
    assert np.mean(np.abs(columns[2] - 5) < 1.5) < 0.001
    assert np.mean(np.abs(drawn[2] - 5) < 1.5) > 0.1


@given(arrays(float, st.integers(2, 40), elements=st.integers(-50, 50)))
def test_filling_valleys_keeps_the_ends_and_leaves_one_peak(values):
    filled = with_one_peak(np.sort(values))
    assert_allclose(filled[[0, -1]], [values.min(), values.max()], atol=1e-9)
    steps = np.diff(filled)
    assert steps.min() >= 0
    assert (np.diff(steps[: steps.argmin() + 1]) <= 1e-9).all()
    assert (np.diff(steps[steps.argmin() :]) >= -1e-9).all()


def evidence(gaps, merit=0.0, shifts=(0, 0, 0), shape=(50, 900)):
    """For k from 2. A shift makes one kind of reference fit that much better."""
    gaps = np.array(gaps, float)
    references = np.linspace(-0.02, 0.02, 10)[:, None] - np.reshape(shifts, (3, 1, 1)) + 0 * gaps
    return Evidence(np.arange(len(gaps)) + 2, shape, np.array(merit), -gaps, references)


def test_p_values_are_t_tests_on_the_references_that_were_tried():
    found = evidence([0.05, 0.02, -0.1], shifts=(0, 0.01, -0.03))
    found.null_misfits[1, :4, 0] = np.nan
    for kind, at in np.ndindex(3, 3):
        tried = found.null_misfits[kind, :, at]
        test = stats.ttest_ind([found.misfit[at]], tried[~np.isnan(tried)], alternative="less")
        assert found.p_values[kind, at] == pytest.approx(test.pvalue)


@pytest.mark.parametrize(
    ("given_evidence", "candidates", "wants_higher_k"),
    [
        (evidence([0.01, 0.02, 0.0]), [], False),
        (evidence([0.5, 1.0, 0.6]), [3], False),
        (evidence([0.0, 0.04, 0.0]), [3], False),
        (evidence([0.0, 0.04, 0.0], shape=(500, 900)), [], False),
        (evidence([0.0, 0.04, 0.0], shape=(50, 3)), [], False),
        (evidence([0.5, 1.0, 0.6], shifts=(0, 1, 0)), [], False),
        (evidence([0.5, 1.0, 0.6], shifts=(0, 0, 1)), [], False),
        (evidence([0.5, 1.0, 0.9]), [3, 4], True),
        (evidence([0.5, 1.0, 0.5, 0.6]), [3], True),
        (evidence([1.0, 0.5, 3.0, 0.5]), [4, 2], False),
        (evidence([0.9, 1.0, 0.99, 0.98, 0.97, 0.5]), [3, 4, 5], False),
        (evidence([0.0, 0.3, 0.1], merit=[0.6, 0, -0.5]), [3], False),
        (evidence([0.0, 0.3, 0.1], merit=[2.0, 0, -0.5]), [], False),
    ],
)
def test_the_rule(given_evidence, candidates, wants_higher_k):
    assert given_evidence.candidates == candidates
    assert given_evidence.wants_higher_k == wants_higher_k


def test_only_borderline_evidence_asks_for_more_references():
    assert [evidence([0, gap, 0]).in_doubt.any() for gap in (0, 0.03, 1)] == [False, True, False]
    assert not evidence([0.03, 0.5]).in_doubt.any()
