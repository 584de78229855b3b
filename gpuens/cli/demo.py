"""``gpuens demo``."""

from argparse import Namespace
from time import perf_counter

from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from gpuens import backend
from gpuens.estimators import ConsensusClustering


def demo(_options: Namespace) -> None:
    X, digits = load_digits(return_X_y=True)
    print(f"Back end: {backend.get_backend()} ({backend.active().describe()})")
    print(f"Data: {len(X):,} handwritten digits, {X.shape[1]} pixels each, into 10 clusters")
    models = {
        "k-means, best of 10": KMeans(10, n_init=10, random_state=0),
        "gpuens, L-MCLA": ConsensusClustering(10, base="kmeans", method="lmcla", random_state=0),
        "gpuens, default": ConsensusClustering(10, random_state=0),
    }
    print("Warming up; the first run on a machine compiles the kernels.", flush=True)
    for model in models.values():
        model.fit(X)
    print(f"\n{'':22}{'ARI':>6}{'NMI':>7}{'time':>10}")
    for name, model in models.items():
        start = perf_counter()
        labels = model.fit_predict(X)
        seconds = perf_counter() - start
        ari, nmi = adjusted_rand_score(digits, labels), normalized_mutual_info_score(digits, labels)
        print(f"{name:22}{ari:6.3f}{nmi:7.3f}{seconds:8.3f} s")
