"""The default members of a table with categories."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import gpuens
from gpuens import ConsensusClustering
from gpuens.backend import to_host
from gpuens.generation import mixed_tables
from gpuens.solvers.latent_classes import Design, classify, fit_mixtures
from gpuens.solvers.metrics import gower
from gpuens.solvers.space import Space
from tests.examples import same_partition
from tests.metrics.definitions import mixed_table


def with_noise(n=150, missing=0.0, seed=0):
    """Under Gower's distance, a coin parts rows more than their groups' numbers do."""
    table, y = mixed_table(n, missing, seed)
    coins = np.random.default_rng(seed).choice(["heads", "tails"], (2, n))
    return table.drop(columns=["plan", "member"]).assign(first=coins[0], second=coins[1]), y


def model(n_clusters=3, **parameters):
    defaults = {"metric": "gower", "n_members": 10, "random_state": 0}
    return ConsensusClustering(n_clusters, **defaults | parameters)


@pytest.fixture(params=["small", "large"])
def _each_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(gower, "MAX_LANDMARKS", 0)
        monkeypatch.setattr(mixed_tables, "_FITTED_LANDMARKS", 100)


def test_one_step_of_em_is_the_definitions(backend):
    rng = np.random.default_rng(0)
    numbers, codes, labels = rng.normal(size=(40, 2)), rng.integers(3, size=40), np.arange(40) % 2
    rows = np.c_[np.ones(40), numbers, np.eye(3)[codes]]
    design = Design(backend.to_device(rows, np.float32), np.full(40, 5), 2, np.array([0]))
    mixture = fit_mixtures(design, backend.to_device(labels[None]), np.array([2]), max_iter=1)
    found, likelihood, _ = classify(mixture, design)

    means = np.array([numbers[labels == k].mean(axis=0) for k in (0, 1)])
    covariance = np.cov((numbers - means[labels]).T, bias=True)
    covariance = covariance * np.where(np.eye(2), 1, 200 / 202) + 0.01 * np.eye(2)
    shares = [(5 * np.bincount(codes[labels == k]) + 0.5) / 101.5 for k in (0, 1)]
    logs = [
        np.log(shares[k][codes] / 2) + multivariate_normal(means[k], covariance).logpdf(numbers)
        for k in (0, 1)
    ]
    assert_array_equal(found[0], np.argmax(logs, axis=0))
    assert_allclose(likelihood - np.log(2 * np.pi), logsumexp(logs, axis=0).mean(), 1e-5)


@pytest.mark.usefixtures("_each_size")
def test_features_give_back_the_values_and_the_gaps(backend):
    space, features = Space.fit(table := mixed_table(80, 0.1)[0], "gower")
    values = space.embedding.values_of(to_host(features, float))
    assert_array_equal(np.isnan(values), table.isna())
    assert_allclose(
        values[:, 0] * np.ptp(table.income.dropna()), table.income - table.income.min(), atol=1
    )
    assert same_partition(np.nan_to_num(values[:, 3], nan=-1), table.town.fillna(""))


@pytest.mark.usefixtures("_each_size")
@pytest.mark.parametrize("n_clusters", [3, None])
def test_categories_of_noise_do_not_split_the_groups(backend, n_clusters):
    table, y = with_noise()
    fitted = model(n_clusters).fit(table)
    assert same_partition(fitted.labels_, y)
    assert_array_equal(fitted.predict(table), fitted.labels_)


@pytest.mark.usefixtures("_each_size")
def test_gaps_ids_and_a_wild_value():
    table, y = with_noise(missing=0.02)
    table.loc[0, "income"] = -1e7
    assert same_partition(model().fit_predict(table.assign(id=table.index.astype(str))), y)


@pytest.mark.parametrize("options", [{"sample_fraction": 0.8}, {"feature_fraction": 0.85}])
def test_members_of_a_plan(options):
    table, y = with_noise()
    assert same_partition(model(k_range=(3, 3), **options).fit_predict(table), y)


def test_weights_act_as_copies():
    table, weights = mixed_table(60, loyalty=0.5)[0], np.arange(60) % 4
    copies = np.repeat(np.arange(60), weights)
    labels = model().fit_predict(table, sample_weight=weights)
    assert same_partition(labels[copies], model().fit_predict(table.iloc[copies]))


@pytest.mark.parametrize("seed", range(5))
def test_where_no_column_bears_on_another_the_distance_decides(seed):
    table = pd.DataFrame(np.random.default_rng(seed).random((150, 3)) * 1e6).add_prefix("noise")
    table["kind"] = list("abc") * 50
    assert same_partition(model().fit_predict(table), table["kind"])


def test_independent_columns_are_one_cluster():
    assert (
        model(None).fit(with_noise()[0].iloc[::3][["income", "first", "second"]]).n_clusters_ == 1
    )


@pytest.mark.usefixtures("_each_size")
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 9), st.just(3)),
        elements=st.sampled_from([0, 1, 2.5, np.nan]),
    ),
    st.sampled_from([None, 1, 2]),
)
def test_any_tiny_table_works_and_copies_share_a_label(cells, n_clusters):
    table = pd.DataFrame(np.r_[cells, cells]).astype({0: "category"})
    labels = gpuens.generate(table, 3, metric="gower", n_clusters=n_clusters).labels
    assert_array_equal(*np.split(labels, 2))
