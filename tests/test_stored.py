"""What users pickled with a past release still opens, whole."""

import gzip
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import gpuens
from tests.examples import same_partition
from tests.stored.make import as_given

# Some cases hold scikit-learn's own clusterers, which warn under any other version of it.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def read(name):
    packed = (Path(__file__).with_name("stored") / name).read_bytes()
    return pickle.loads((gzip if name.endswith(".gz") else lzma).decompress(packed))


FIXTURES = {"format-1": read("format-1.pickle.gz"), "format-2": read("format-2.pickle.xz")}


def each(section):
    cases = [
        pytest.param(case, fixture["data"], id=f"{release}-{name}")
        for release, fixture in FIXTURES.items()
        for name, case in fixture[section].items()
    ]
    return pytest.mark.parametrize(("case", "data"), cases)


def assert_same(found, expected):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_same(found[name] if isinstance(found, dict) else getattr(found, name), value)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, atol=1e-5)
    else:
        assert_array_equal(found, expected)


@pytest.fixture(params=["as stored", "through today's formats"])
def opened(request, tmp_path):
    """Opens a stored pickle, and perhaps pickles and saves it again."""

    def open_pickle(stored):
        found = pickle.loads(stored)
        if request.param == "as stored":
            return found
        gpuens.save(pickle.loads(pickle.dumps(found)), tmp_path / "again")
        return gpuens.load(tmp_path / "again")

    return open_pickle


@each("estimators")
def test_an_estimator_reads_and_predicts(backend, opened, case, data):
    model, answers = opened(case["pickle"]), dict(case["answers"])
    if "predicted" in answers:
        new_rows = as_given(case["data"], data[case["data"]][-20:])
        assert_same(model.predict_with_confidence(new_rows), answers.pop("predicted"))
        if "scored" in answers:
            assert_same(model.score_outliers(new_rows), answers.pop("scored"))
            assert_same(model.members_.to_dict("list"), answers.pop("members"))
        assert_same(model.ensemble_.labels, answers.pop("ensemble"))
        assert_same(model.consensus_, answers.pop("consensus"))
        assert model.consensus_.cut(2).n_clusters == 2
    assert_same(model, answers)


@each("estimators")
def test_an_estimator_prints_clones_and_refits(opened, case, data):
    model, X = opened(case["pickle"]), as_given(case["data"], data[case["data"]][:-20])
    assert repr(model).startswith(f"{type(model).__name__}(")
    assert "random_state=0" in repr(model)
    copy = clone(model).fit(X)
    assert_array_equal(model.fit(X).labels_, copy.labels_)
    # Any two of the three clusters may be the pair that is merged.
    if copy.n_clusters_ > 2:
        assert adjusted_rand_score(copy.labels_, case["answers"]["labels_"]) > 0.8


@pytest.mark.parametrize("section", ["estimators", "results"])
def test_saved_files_hold_what_the_pickles_do(tmp_path, section):
    for case in (case for case in FIXTURES["format-2"][section].values() if "file" in case):
        (tmp_path / "saved").write_bytes(case["file"])
        found, answers = gpuens.load(tmp_path / "saved"), case["answers"]
        names = {"labels_", "confidence_", "outlier_scores_", "confidence", "inertia", "best_k"}
        assert type(found) is type(pickle.loads(case["pickle"]))
        assert_same(found, {name: answers[name] for name in names & set(answers) or ["labels"]})


def test_a_model_from_the_command_line_predicts(tmp_path):
    case, X = FIXTURES["format-2"]["table model"], FIXTURES["format-2"]["data"]["frame"]
    (tmp_path / "saved").write_bytes(case["file"])
    assert_same(gpuens.load(tmp_path / "saved").predict(as_given("frame", X)), case["labels"])


def test_a_model_of_format_1_gains_members_and_levels_but_no_outlier_scores():
    fixture = FIXTURES["format-1"]
    model, X = pickle.loads(fixture["estimators"]["default"]["pickle"]), fixture["data"]["narrow"]
    assert model.members_.weight.tolist() == pytest.approx([1 / 6] * 6)
    assert any(level is model.labels_ for level in model.levels_)
    assert len(set(zip(model.cut(2).predict(X), model.predict(X), strict=True))) == 3
    with pytest.raises(ValueError, match="Fit it again"):
        model.score_outliers(X)


@pytest.mark.parametrize("release", FIXTURES)
def test_an_unfitted_estimator_fits(opened, release):
    model = opened(FIXTURES[release]["unfitted"])
    assert clone(model).fit(FIXTURES[release]["data"]["narrow"]).n_clusters_ == 3


@each("results")
def test_a_result_reads_and_prints(backend, opened, case, data):
    result, answers = opened(case["pickle"]), dict(case["answers"])
    assert repr(result).startswith(f"{type(result).__name__}(")
    if "best_k" in answers:
        assert_same({k: result.labels(k) for k in (2, 3, 4)}, answers.pop("labels"))
        assert_same(result.item_consensus(3), answers.pop("item_consensus"))
    if gpuens.get_backend() == "cuda" and answers.get("linkage") is not None:
        # Format 1 holds no tree, and the back ends break this table's many ties differently.
        assert result.linkage.shape == answers.pop("linkage").shape
        assert is_valid_linkage(result.linkage)
    assert_same(result, answers)


def test_the_first_release_opens_and_still_works(backend):
    stored = read("0.1.0.pickle.gz")
    X, classes, model = stored["X"], stored["classes"], stored["model"]
    assert same_partition(model.labels_, classes)
    assert model.metric == clone(model).metric == "euclidean"
    assert model.sample_names_ is model.ensemble_.sample_names is None
    labels, confidence = model.predict_with_confidence(X)
    assert_array_equal(labels, model.labels_)
    assert_allclose(confidence, model.confidence_, atol=1e-5)
    assert_allclose(model.memberships_.max(axis=1), model.confidence_, atol=1e-5)
    assert model.ensemble_.labels.shape == (len(X), 8)
    assert same_partition(stored["consensus"].cut(3).labels, classes)
    assert same_partition(stored["kmeans"].labels[:, 1], classes)
    assert stored["choice"].best_k == 3
    assert stored["choice"].table.index.tolist() == [2, 3]
    assert same_partition(stored["choice"].labels(), classes)
    assert same_partition(stored["mcems"].labels_, classes)
    assert same_partition(stored["chameleon"].labels_, classes)
