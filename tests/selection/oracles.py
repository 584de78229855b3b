"""The selection scores, written literally. Tables are samples by members; -1 is a hole."""

from collections import Counter

import numpy as np

from tests.oracles import incidence


def entropy(*columns):
    counts = np.array(list(Counter(zip(*columns, strict=True)).values()), float)
    return -(counts / counts.sum() * np.log(counts / counts.sum())).sum()


def dependence(p, q, classes):
    """I(p; q), I(p, q; class), and that over H(p, q, class), where both label."""
    both = (p >= 0) & (q >= 0)
    p, q, c = p[both], q[both], classes[both]
    relevance = entropy(p, q) + entropy(c) - entropy(p, q, c)
    joint = entropy(p, q, c)
    return entropy(p) + entropy(q) - entropy(p, q), relevance, relevance / joint if joint else 0


def greedy(table, classes, count, method):
    coverage, constant = (table >= 0).mean(axis=0), np.zeros(len(table), int)
    chosen = []

    def score(member):
        _, relevance, symmetric = dependence(table[:, member], constant, classes)
        relevance, share = coverage[member] * relevance, coverage[member]
        if not chosen:
            return relevance if method == "mrmr" else share * symmetric
        terms = np.array([dependence(table[:, member], table[:, q], classes) for q in chosen])
        return relevance - terms[:, 0].mean() if method == "mrmr" else share * terms[:, 2].sum()

    while len(chosen) < count:
        rest = [member for member in range(table.shape[1]) if member not in chosen]
        chosen.append(max(rest, key=score))
    return chosen


def graph(table):
    return incidence(table) @ incidence(table).T


def spec(table, n_classes):
    W = graph(table)
    root = np.sqrt(W.sum(axis=1))
    values, vectors = np.linalg.eigh(W / np.outer(root, root))
    values, vectors = values[-n_classes:-1], vectors[:, -n_classes:-1]
    scores = []
    for column in table.T:
        indicators = root[:, None] * incidence(column[:, None])
        whole = indicators.sum(axis=1) / np.linalg.norm(indicators.sum(axis=1))
        projection = indicators @ np.linalg.pinv(indicators) - np.outer(whole, whole)
        cosines = np.square(projection @ vectors).sum(axis=0)
        scores.append(values @ cosines / np.sqrt(indicators.shape[1] - 1))
    return scores


def relief(table, classes, nearness):
    def differs(column, same_class):
        verdicts = []
        for i in range(len(table)):
            others = [
                j for j in range(len(table)) if j != i and (classes[j] == classes[i]) == same_class
            ]
            j = max(others, key=lambda j: nearness[i, j], default=None)
            if j is not None and min(column[i], column[j]) >= 0:
                verdicts.append(column[i] != column[j])
        return np.mean(verdicts)

    return [(c >= 0).mean() * (differs(c, False) - differs(c, True)) for c in table.T]


def separation(table):
    W = graph(table)
    scores = []
    for column in table.T:
        parts = incidence(column[:, None]).T > 0
        scores.append(sum(W[a][:, ~a].sum() / W[a].sum() for a in parts) / (len(parts) - 1))
    return scores


def compactness(table, X):
    scores = []
    for column in table.T:
        parts = [X[column == label] for label in set(column.tolist()) - {-1}]
        within = sum(np.square(part - part.mean(axis=0)).sum() for part in parts)
        variance = X[column >= 0].var(axis=0, ddof=1).sum()
        scores.append(within / ((column >= 0).sum() - len(parts)) / variance)
    return scores
