"""Generated data for timing: uneven, stretched and bent clusters that no default was tuned on."""

import numpy as np
import scipy.sparse

N_CLASSES = 12
_LATENT = 10
_WORDS = 30_000


def _classes(n: int, rng: np.random.Generator) -> np.ndarray:
    shares = np.linspace(1, 5, N_CLASSES)
    return rng.choice(N_CLASSES, n, p=shares / shares.sum())


def narrow(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten columns of heavy-tailed classes, each with a shape of its own."""
    rng = np.random.default_rng(2027)
    centres = rng.normal(0, 3, (N_CLASSES, _LATENT))
    shapes = rng.normal(0, 0.35, (N_CLASSES, _LATENT, _LATENT))
    y, X = _classes(n, rng), rng.standard_t(8, (n, _LATENT))
    for label in range(N_CLASSES):
        X[y == label] = X[y == label] @ shapes[label] + centres[label]
    return X, y


def wide(n: int, d: int = 512) -> tuple[np.ndarray, np.ndarray]:
    """The same classes bent into many float32 columns with noise, as an embedding is."""
    rng = np.random.default_rng(2028)
    latent, y = narrow(n)
    X = latent.astype(np.float32) @ rng.normal(0, 0.1, (_LATENT, d)).astype(np.float32)
    for block in np.array_split(X, -(-n // 10_000)):
        block[...] = np.tanh(block) + 0.3 * rng.standard_normal(block.shape, np.float32)
    return X, y


def sparse(n: int) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Documents of 40 words from 30,000; half are common and half are their topic's."""
    rng = np.random.default_rng(2029)
    topics = np.stack([rng.permutation(_WORDS) for _ in range(N_CLASSES + 1)]).astype(np.int32)
    y = _classes(n, rng)
    ranks = (_WORDS ** rng.random((n, 40), np.float32)).astype(np.int32) - 1
    words = topics[np.where(np.arange(40) % 2, y[:, None], N_CLASSES), ranks].ravel()
    starts = np.arange(0, words.size + 1, 40, dtype=np.int32)
    X = scipy.sparse.csr_array((np.ones(words.size, np.float32), words, starts), (n, _WORDS))
    X.sum_duplicates()
    X.data = np.log1p(X.data)
    return X, y
