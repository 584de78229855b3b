import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpuens.solvers.near_copies import find_bunches, group_means
from gpuens.solvers.neighbours import nearest_neighbours
from tests.examples import same_partition


def bunches_in(backend, points, heaviest=100, mass=1):
    points, masses = (
        backend.to_device(each, np.float32) for each in (points, np.full(len(points), mass))
    )
    return find_bunches(points, masses, nearest_neighbours(points, 15), heaviest)


def cloud_with_bunches(sizes, d):
    """The points, and the row of the cloud that each one repeats."""
    rng = np.random.default_rng(0)
    originals = np.r_[np.arange(200), np.repeat(np.arange(len(sizes)), np.array(sizes) - 1)]
    return rng.normal(size=(200, d))[originals] + rng.normal(
        0, 1e-4, (len(originals), d)
    ), originals


@pytest.mark.parametrize("d", [5, 64])
def test_each_bunch_becomes_one_group(backend, d):
    points, originals = cloud_with_bunches([4, 7, 9, 40], d)
    assert same_partition(bunches_in(backend, points), originals)


def test_pairs_triples_and_plain_rows_are_no_bunches(fast_backend):
    assert bunches_in(fast_backend, cloud_with_bunches([2, 3, 3], 10)[0]) is None


@pytest.mark.parametrize(("heaviest", "mass"), [(39, 1), (100, 3)])
def test_a_bunch_as_heavy_as_a_cluster_is_left_alone(fast_backend, heaviest, mass):
    points, originals = cloud_with_bunches([40, 10], 10)
    expected = np.where(originals == 1, 1, np.arange(len(points)))
    assert same_partition(bunches_in(fast_backend, points, heaviest, mass), expected)


@pytest.mark.parametrize(("gap", "is_bunch"), [(10, False), (40, True)])
def test_a_bunch_lies_far_from_the_rest_for_its_own_spread(fast_backend, gap, is_bunch):
    points = np.random.default_rng(0).normal(size=(220, 10))
    points[:20, 0] += gap
    assert (bunches_in(fast_backend, points) is not None) == is_bunch


def test_group_means_are_weighted(backend):
    rng = np.random.default_rng(0)
    points, masses, groups = (
        rng.random((50, 3), np.float32),
        rng.random(50, np.float32),
        np.arange(50) % 4,
    )
    means, totals = group_means(*map(backend.to_device, (points, masses, groups)), 4)
    expected = [np.average(points[groups == g], 0, masses[groups == g]) for g in range(4)]
    assert_allclose(backend.to_host(means), expected, rtol=1e-5)
    assert_allclose(backend.to_host(totals), np.bincount(groups, masses), rtol=1e-5)
