"""The definitions, written literally and slowly. Tables are samples by members; -1 is a hole."""

import numpy as np
import scipy.linalg
from sklearn.metrics import normalized_mutual_info_score


def clusters(table):
    """(member, set of samples) for every cluster, by member and then by label."""
    return [
        (member, set(np.flatnonzero(column == label).tolist()))
        for member, column in enumerate(table.T)
        for label in sorted(set(column.tolist()) - {-1})
    ]


def incidence(table):
    rows = range(len(table))
    return np.array([[i in samples for i in rows] for _, samples in clusters(table)], float).T


def coassociation(table, weights=None, cluster_weights=None):
    n, m = table.shape
    weights = np.ones(m) if weights is None else weights
    together, both = np.zeros((n, n)), np.zeros((n, n))
    for index, (member, samples) in enumerate(clusters(table)):
        gain = 1 if cluster_weights is None else cluster_weights[index]
        together[np.ix_(list(samples), list(samples))] += weights[member] * gain
    for member, column in enumerate(table.T):
        both += weights[member] * np.outer(column >= 0, column >= 0)
    matrix = np.divide(together, both, out=np.zeros((n, n)), where=both > 0)
    np.fill_diagonal(matrix, 1)
    return matrix


def jaccard(table):
    sets = [samples for _, samples in clusters(table)]
    return np.array([[len(a & b) / len(a | b) for b in sets] for a in sets])


def wct(table, decay=0.8, member_weights=None):
    J = jaccard(table)
    weights = [1 if member_weights is None else member_weights[m] for m, _ in clusters(table)]
    W = np.array([(np.minimum(row, J) * weights).sum(axis=1) for row in J])
    np.fill_diagonal(W, 0)
    if W.max() > 0:
        W = decay * W / W.max()
    np.fill_diagonal(W, 1)
    return W


def agreement(table):
    def nmi(a, b):
        both = (a >= 0) & (b >= 0)
        if not both.any():
            return 0
        return normalized_mutual_info_score(a[both], b[both], average_method="geometric")

    matrix = np.array([[nmi(a, b) for b in table.T] for a in table.T], float)
    np.fill_diagonal(matrix, 1)
    return matrix


def influence(table):
    mean = (agreement(table).sum(axis=1) - 1) / (table.shape[1] - 1)
    return (mean / mean.max()) ** 2


def reliability(table, theta=0.4):
    sets = [samples for _, samples in clusters(table)]
    shares = [[len(a & b) / len(a) for b in sets if a & b] for a in sets]
    entropy = np.array([-sum(p * np.log2(p) for p in row) for row in shares])
    return np.exp(-entropy / (theta * table.shape[1]))


def trajectories(table, steps=20):
    P = jaccard(table)
    np.fill_diagonal(P, 0)
    P /= P.sum(axis=1, keepdims=True)
    walks = np.hstack([np.linalg.matrix_power(P, t) for t in range(1, steps + 1)])
    walks /= np.linalg.norm(walks, axis=1, keepdims=True)
    return walks @ walks.T


def through_clusters(table, between):
    """The mean, over members labelling both samples, of the similarity of their clusters."""
    home = {(m, i): index for index, (m, samples) in enumerate(clusters(table)) for i in samples}
    n, m = table.shape
    matrix = np.zeros((n, n))
    for i, j in np.ndindex(n, n):
        terms = [between[home[p, i], home[p, j]] for p in range(m) if min(table[[i, j], p]) >= 0]
        matrix[i, j] = np.mean(terms) if terms else 0
    return matrix


def cut_embedding(graph, k):
    """The leading generalised eigenvectors of W v = λ D v."""
    return scipy.linalg.eigh(graph, np.diag(graph.sum(axis=1)))[1][:, -k:]


def bipartite(B):
    rows, columns = B.shape
    return np.block([[np.zeros((rows, rows)), B], [B.T, np.zeros((columns, columns))]])


def squared_distances(X, centres):
    return ((X[:, None] - centres[None]) ** 2).sum(axis=2)


def lloyd(X, centres, n_iter):
    for _ in range(n_iter):
        labels = squared_distances(X, centres).argmin(axis=1)
        centres = np.array([X[labels == c].mean(axis=0) for c in range(len(centres))])
    distances = squared_distances(X, centres)
    return distances.argmin(axis=1), centres, distances.min(axis=1).sum()


def greedy_kmeans_plus_plus(X, weights, uniforms, n_trials):
    def draw(mass, uniform):
        return np.searchsorted(np.cumsum(mass), uniform * mass.sum(), side="right")

    def closest(rows):
        return squared_distances(X, X[rows]).min(axis=1)

    chosen = [draw(weights, uniforms[0, 0])]
    for row in uniforms[1:]:
        candidates = [draw(weights * closest(chosen), uniform) for uniform in row[:n_trials]]
        chosen.append(min(candidates, key=lambda c: weights @ closest([*chosen, c])))
    return chosen


def is_greedy_linkage(similarity, sizes, linkage, rule):
    """Whether each merge of a SciPy tree joins one of the most similar pairs, at its height."""

    def between(a, b):
        block = similarity[np.ix_(a, b)]
        if rule == "average":
            return np.average(block, weights=np.outer(sizes[a], sizes[b]))
        return block.max() if rule == "single" else block.min()

    groups = {i: [i] for i in range(len(similarity))}
    scores = {(a, b): similarity[a, b] for a in groups for b in groups if a < b}
    for node, (a, b, height, _) in enumerate(linkage, len(similarity)):
        score = scores[int(a), int(b)]
        if score < max(scores.values()) - 1e-5 or abs(1 - height - score) > 1e-5:
            return False
        merged = groups.pop(int(a)) + groups.pop(int(b))
        scores = {pair: value for pair, value in scores.items() if a not in pair and b not in pair}
        scores.update({(other, node): between(rows, merged) for other, rows in groups.items()})
        groups[node] = merged
    return len(groups) == 1
