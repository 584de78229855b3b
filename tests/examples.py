"""Inputs that several test files share."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays


def written(*members):
    """A table from one string a member, one character a sample, and "." for no label."""
    return [[None if c == "." else c for c in row] for row in zip(*members, strict=True)]


def random_table(n, m, k, holes=0.0, seed=0):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, rng.integers(max(1, k // 2), k, m, endpoint=True), (n, m))
    return np.where(rng.random((n, m)) < holes, -1, table)


def noisy_table(sizes, m, noise, holes=0.0, seed=0):
    """Members that copy the classes, but for a share of random labels; and the classes."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    shape = len(classes), m
    table = np.where(
        rng.random(shape) < noise, rng.integers(0, len(sizes), shape), classes[:, None]
    )
    return np.where(rng.random(shape) < holes, -1, table), classes


def disguised(table, seed=0):
    """The same ensemble with its members reordered and their clusters renamed."""
    rng = np.random.default_rng(seed)
    columns = [np.append(rng.permutation(table.max() + 1), -1)[column] for column in table.T]
    return rng.permutation(columns).T


def same_partition(a, b):
    pairs = set(zip(np.asarray(a).tolist(), np.asarray(b).tolist(), strict=True))
    return len(pairs) == len(set(np.asarray(a).tolist())) == len(set(np.asarray(b).tolist()))


def renumbered(estimator):
    """The checks of scikit-learn that fail only because clusters are numbered as they appear."""
    reason = "It shuffles the rows and compares the clusters' numbers; see test_sample_weight.py."
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


small_tables = arrays(
    np.int64, st.tuples(st.integers(1, 14), st.integers(1, 5)), elements=st.integers(-1, 3),
    fill=st.nothing(),
).filter(lambda table: table.max() >= 0)  # fmt: skip
