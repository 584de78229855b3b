"""From an ensemble to one clustering."""

from typing import Any

from gpuens.consensus.fusion import Consensus
from gpuens.consensus.problem import Problem
from gpuens.consensus.registry import check_method
from gpuens.ensemble import Ensemble
from gpuens.inputs.arguments import check_count, check_random_state, recorded_seed
from gpuens.inputs.weights import check_sample_weight


def combine(
    ensemble: Any,
    n_clusters: int | None = None,
    *,
    method: str = "auto",
    sample_weight: Any = None,
    random_state: Any = None,
    **options: Any,
) -> Consensus:
    """Fuse many labelings into one.

    Whatever the method, there are exactly ``n_clusters`` clusters if there are that many distinct
    rows; a unanimous ensemble comes back unchanged; reordering members or renaming their clusters
    changes nothing; and missing labels abstain.

    Parameters
    ----------
    ensemble : Ensemble, or a table of shape (n_samples, n_members)
        A Dask array, or an array beyond the machine's capacity, is solved on a sample.
    n_clusters : int, optional
        None takes the number that the default recipe's members carry, or else reads it from the
        ensemble's spectrum, whatever the method.
    method : str
        Spectral: ``"lwgp"``, ``"hbgf"``, ``"ncut"``, ``"gpmgla"``. Voting: ``"lmcla"``,
        ``"ecpcs_mc"``, ``"majority"``. On the labels as categories: ``"kmodes"``, ``"lca"``.
        Linkage: ``"eac"``, ``"weac"``, ``"lwea"``, ``"cts"``, ``"ecpcs_hc"``.
        Balanced: ``"mcla"``, ``"cspa"``, ``"hgpa"``. On a neighbour graph: ``"chameleon"``.
        ``"auto"`` is our best choice, which a release may change. Today it is a vote by the
        members' weights if they carry any, and otherwise a form of ``"lwgp"``.
    sample_weight : array-like of shape (n_samples,), optional
        A weight of 2 acts as a copied row. A row of weight 0 shapes nothing, and joins the cluster
        of the row most like it. By default, the weights that `generate` was given.
    random_state : int, NumPy generator or None
    **options
        The method's own; docs/methods.md lists them, with each method's cost and limits.

    Returns
    -------
    Consensus
        The labels, how sure each is, and cuts at other numbers of clusters.

    Examples
    --------
    >>> table = [["a", 1, "x"], ["a", 1, "x"], ["b", 0, "x"], ["b", 0, "y"]]
    >>> combine(table, 2, method="eac").labels.tolist()
    [0, 0, 1, 1]
    """
    method, options = check_method(method, options)
    if n_clusters is not None:
        check_count("n_clusters", n_clusters)
    rng = check_random_state(random_state)
    if sample_weight is not None or not isinstance(ensemble, Ensemble):
        ensemble = Ensemble(ensemble)
    if sample_weight is not None:
        counts = check_sample_weight(sample_weight, ensemble.n_samples)
        ensemble.table = ensemble.table.with_counts(counts)
    consensus = Consensus(Problem.of(ensemble, method, options, rng), n_clusters)
    consensus.parameters = options | recorded_seed(random_state)
    return consensus
