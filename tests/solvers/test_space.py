from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from gpuens.solvers.space import Space

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(5, 2, (2, 90, 40))
AXES = np.linalg.qr(RNG.normal(size=(40, 30)))[0].astype(np.float32)


@pytest.mark.parametrize(("axes", "columns"), [(None, None), (AXES, None), (None, np.r_[3, 7, 8])])
def test_nearest_is_euclidean_along_the_axes_or_in_the_columns(backend, axes, columns):
    space, features = Space.fit(X)
    space = replace(space.around(features), axes=axes)
    found = space.nearest(space.enter(features), space.read(NEW), columns)
    view = np.eye(40)[:, slice(None) if columns is None else columns] if axes is None else axes
    assert_array_equal(backend.to_host(found), cdist(NEW @ view, X @ view).argmin(axis=1))


@pytest.mark.parametrize("size", [1, 7, 33])
def test_a_row_enters_alike_in_a_piece_of_any_size(size):
    space = replace(Space().around(X), axes=AXES)
    pieces = [space.enter(NEW[start : start + size]) for start in range(0, len(NEW), size)]
    assert_array_equal(np.concatenate(pieces), space.enter(NEW))
