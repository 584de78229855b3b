"""What is particular to Chameleon as a consensus function."""

import pytest
from sklearn.datasets import make_moons

from gpuens import combine, generate
from tests.examples import noisy_table, same_partition


def test_follows_shapes_that_no_member_sees(fast_backend):
    X, y = make_moons(1000, noise=0.05, random_state=0)
    ensemble = generate(X, 20, base="kmeans", k_range=(10, 30), random_state=0)
    assert same_partition(combine(ensemble, 2, method="chameleon", random_state=0).labels, y)


@pytest.mark.parametrize("options", [{"max_exact": 60}, {"n_neighbors": 5, "alpha": 1}])
def test_options(backend, options):
    table, classes = noisy_table([70, 40, 20], 20, 0.2)
    result = combine(table, 3, method="chameleon", random_state=0, **options)
    assert same_partition(result.labels, classes)
