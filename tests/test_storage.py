"""Today's stored state: under pickle and joblib, and in the files of `save`."""

import copy
import io
import json
import pickle
import pickletools
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from importlib import import_module

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.cluster import DBSCAN, Birch, KMeans
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import gpuens
from gpuens import ConsensusClustering
from gpuens.generation.kmeans_members import KMeansMembers
from gpuens.storage import state, stored_as
from gpuens.storage.encoding import SKLEARN_CLASSES
from tests.examples import noisy_table

X = make_blobs(80, centers=5 * np.eye(3, 4), random_state=0)[0]
TABLE = noisy_table([20, 15, 10], 6, 0.3)[0]


def model(**changes):
    return ConsensusClustering(3, **{"n_members": 4, "random_state": 0} | changes)


MAKERS = {
    "ConsensusClustering": lambda: model(base=["auto", "kmeans"]).fit(X),
    "MCEMS": lambda: gpuens.MCEMS(3).fit(X),
    "Chameleon": lambda: gpuens.Chameleon(3).fit(X),
    "Ensemble": lambda: gpuens.Ensemble(TABLE),
    "Consensus": lambda: gpuens.combine(TABLE, 3),
    "KMeansResult": lambda: gpuens.kmeans(X, [2, 3]),
    "KChoice": lambda: gpuens.choose_k(X, [2, 3], n_resamples=6, random_state=0),
}
each_class = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gpuens"


@pytest.fixture(params=["pickle", "joblib", "save"])
def store(request, path):
    """Stores an object now, and returns a function that opens it."""

    def write(value):
        if request.param == "pickle":
            stored = pickle.dumps(value)
            return lambda: pickle.loads(stored)
        (joblib.dump if request.param == "joblib" else gpuens.save)(value, path)
        return lambda: (joblib.load if request.param == "joblib" else gpuens.load)(path)

    return write


def rewrite(path, entry, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, change(content) if name == entry else content)


def test_every_public_class_is_covered():
    public = {name for name in gpuens.__all__ if isinstance(getattr(gpuens, name), type)}
    assert public == set(MAKERS)


@each_class
def test_a_pickle_names_one_function_of_ours_and_opens_on_the_cpu(backend, make):
    made = make()
    stored = pickle.dumps(made)
    texts = {text for _, text, _ in pickletools.genops(stored) if isinstance(text, str)}
    assert {text for text in texts if text.startswith(("gpuens", "cupy", "tests"))} == {
        "gpuens.storage"
    }
    with gpuens.use_backend("numpy"):
        assert repr(pickle.loads(stored)) == repr(made)


def test_a_new_process_opens_both_kinds_with_no_import(path, tmp_path):
    fitted = model(base=["auto", "kmeans", KMeans()]).fit(X)
    gpuens.save(fitted, path)
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(fitted))
    for opening in (
        f"import gpuens; model = gpuens.load({str(path)!r})",
        f"import pickle; model = pickle.load(open({str(tmp_path / 'model.pickle')!r}, 'rb'))",
    ):
        code = f"{opening}; print(model.predict({X[:9].tolist()}).tolist())"
        printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
        assert json.loads(printed.stdout) == fitted.labels_[:9].tolist()


@each_class
def test_a_newer_format_is_refused(make, store, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(state, "FORMAT", 99)
        reopen = store(make())
    with pytest.raises(ValueError, match=r"^This was stored in format 99 by a newer gpuens"):
        reopen()


def test_a_newer_file_is_refused_whatever_its_layout(path):
    gpuens.save(model(), path)
    rewrite(path, "gpuens.json", lambda _: b'{"format": 3}')
    with pytest.raises(ValueError, match=r"^This was stored in format 3"):
        gpuens.load(path)


def test_a_later_parameter_gets_its_default(store):
    fitted = model().fit(X)
    del fitted.keep, fitted.feature_fraction
    reopened = store(fitted)()
    assert (reopened.keep, reopened.feature_fraction) == (0.3, 1.0)
    assert repr(reopened) == repr(model())
    assert_array_equal(clone(reopened).fit(X).labels_, fitted.labels_)


def test_a_part_may_move_and_gain_a_field(store, monkeypatch):
    fitted = model(base="kmeans").fit(X)
    reopen = store(fitted)
    others = {part: name for part, name in state._PART_NAMES.items() if part is not KMeansMembers}
    monkeypatch.setattr(state, "_PART_NAMES", others)
    with pytest.raises(ValueError, match=r"no part 'k-means members'\. Upgrade"):
        reopen()

    @stored_as("k-means members")
    @dataclass(frozen=True)
    class Later(KMeansMembers):
        power: int = 2

    assert reopen()._members.groups[0].power == 2
    assert_array_equal(reopen().predict(X), fitted.labels_)


def test_answers_are_stored_and_never_worked_out_again(store, monkeypatch):
    def read(result):
        return result.labels, result.confidence, result.stability, result.cut(3).labels

    unread, seen = (gpuens.combine(TABLE, 3, method=m, random_state=0) for m in ("auto", "eac"))
    memberships, linkage = seen.memberships, seen.linkage
    reopened = store(unread)(), store(seen)()
    expected = read(unread), read(seen)
    monkeypatch.setattr("gpuens.consensus.problem.Solution", None)
    for result, answers in zip(reopened, expected, strict=True):
        for pair in zip(read(result), answers, strict=True):
            assert_array_equal(*pair)
    assert reopened[0].linkage is None
    assert_array_equal(reopened[1].memberships, memberships)
    assert_array_equal(reopened[1].linkage, linkage)


def test_the_answers_of_a_choice_are_stored(store, monkeypatch):
    choice = MAKERS["KChoice"]()
    confidence, items = choice.consensus(2).confidence, choice.item_consensus(2)
    reopened, best = store(choice)(), choice.labels()
    monkeypatch.setattr("gpuens.consensus.problem.Solution", None)
    monkeypatch.setattr("gpuens.stability.pairs.item_consensus", None)
    assert reopened.best_k == 3
    assert_array_equal(reopened.labels(), best)
    assert_array_equal(reopened.consensus(2).confidence, confidence)
    assert_array_equal(reopened.item_consensus(2), items)


def test_names_and_types_survive(store):
    frame = pd.DataFrame(X, columns=["a", "é\n", "", "0"])
    options = {"k_range": (np.int16(3), 5), "method": "lwgp", "method_params": {"theta": 0.5}}
    fitted = model(base=("kmeans", "auto"), **options).fit(frame)
    reopened = store(fitted)()
    assert repr(reopened.get_params()) == repr(fitted.get_params())
    assert repr(reopened.feature_names_in_) == repr(fitted.feature_names_in_)
    assert reopened.consensus_.ensemble is reopened.ensemble_
    assert not reopened.ensemble_.labels.flags.writeable
    with pytest.raises(ValueError, match="feature names"):
        reopened.predict(frame[frame.columns[::-1]])
    fitted = gpuens.MCEMS(1).fit(X[:2])
    assert np.isnan(store(fitted)().cophenetic_correlation_)
    assert repr(store(fitted)().members_) == repr(fitted.members_)


@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "Philox"])
@pytest.mark.parametrize("kind", [np.random.Generator, np.random.RandomState])
def test_a_generator_goes_on_from_where_it_was(store, kind, bits):
    rng = kind(getattr(np.random, bits)(1))
    rng.standard_normal()
    reopened = store(model(random_state=rng))().random_state
    assert type(reopened) is kind
    assert_array_equal(reopened.standard_normal(3), rng.standard_normal(3))


class Subclass(ConsensusClustering):
    def __init__(self, format="csv"):
        super().__init__(3, n_members=4, random_state=0)
        self.format = format


def test_a_subclass_pickles_but_is_not_saved(path):
    fitted = Subclass(format=7).fit(X)
    del fitted.keep
    for twin in pickle.loads(pickle.dumps(fitted)), copy.deepcopy(fitted):
        assert (type(twin), twin.format, twin.keep) == (Subclass, 7, 0.3)
        assert_array_equal(twin.predict(X), fitted.labels_)
    with pytest.raises(TypeError, match=r"test_storage\.Subclass.*Use pickle"):
        gpuens.save(fitted, path)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("module", "name"),
    [(module, name) for module, names in SKLEARN_CLASSES.items() for name in names],
)
def test_each_listed_class_predicts_the_same_from_a_file(path, module, name):
    kind = getattr(import_module(f"sklearn.{module}"), name)
    if module in ("cluster", "mixture"):
        base = kind(eps=2) if name == "DBSCAN" else kind()
    else:
        base = make_pipeline(*([] if name == "Pipeline" else [kind()]), DBSCAN(0.9, min_samples=1))
    fitted = model(base=["kmeans", base], k_range=(3, 3), n_members=2).fit(X)
    gpuens.save(fitted, path)
    new = np.random.default_rng(0).normal(1, 3, (200, 4))
    assert_array_equal(
        gpuens.load(path).predict_with_confidence(new), fitted.predict_with_confidence(new)
    )


@pytest.mark.parametrize(
    ("base", "named"),
    [
        (Birch(), r"base\[1\] is a sklearn.*Birch"),
        (make_pipeline(FunctionTransformer(np.tanh), KMeans()), r"base\[1\].*FunctionTransformer"),
        (DBSCAN(2, metric=np.dot), r"base\[1\]\.metric is a"),
    ],
)
def test_other_members_are_refused_by_name_and_pickle_whole(path, base, named):
    fitted = model(base=["kmeans", base], k_range=(3, 3)).fit(X)
    with pytest.raises(TypeError, match=f"{named}.*Use pickle"):
        gpuens.save(fitted, path)
    with pytest.raises(TypeError, match="Use pickle"):
        gpuens.save(copy.copy(fitted).set_params(base="kmeans"), path)
    assert not path.exists()
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X + 1), fitted.predict(X + 1))


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch, error):
    def fail(file, *_, **__):
        file.write(b"half")
        raise error

    gpuens.save(model(), path)
    before = path.read_bytes()
    monkeypatch.setattr("gpuens.storage.files.write_array", fail)
    with pytest.raises(type(error)):
        gpuens.save(gpuens.Ensemble(TABLE), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_wrong_arguments_are_named(path):
    with pytest.raises(TypeError, match="and then a path; got a str"):
        gpuens.save(str(path), model())
    with pytest.raises(ValueError, match="is a folder"):
        gpuens.save(model(), path.parent)
    with pytest.raises(FileNotFoundError):
        gpuens.load(path)


def test_a_damaged_file_is_refused_or_reads_the_same(path):
    gpuens.save(gpuens.Ensemble(TABLE), path)
    sound, refused = path.read_bytes(), []
    flipped = [sound[:i] + bytes([sound[i] ^ 255]) + sound[i + 1 :] for i in range(len(sound))]
    for content in [*flipped, b"", sound[:-30], pickle.dumps(model())]:
        path.write_bytes(content)
        try:
            assert_array_equal(gpuens.load(path).labels, gpuens.Ensemble(TABLE).labels)
        except ValueError as error:
            refused.append(str(error))
    assert len(refused) > len(sound) / 2
    assert all("is damaged, or was not written by gpuens.save" in text for text in refused)


class Touches:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_inside_a_file_is_not_run(path, tmp_path):
    gpuens.save(gpuens.Ensemble(TABLE), path)
    np.save(pickled := io.BytesIO(), np.array([Touches(tmp_path / "ran")]), allow_pickle=True)
    rewrite(path, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="is damaged"):
        gpuens.load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("library", "name"), [("gpuens", "load"), ("sklearn", "Birch"), ("pathlib", "Path")]
)
def test_a_file_can_name_only_the_listed_classes(path, library, name):
    gpuens.save(model(), path)
    entry = {"library": library, "class": name, "state": {"dict": []}}
    rewrite(path, "gpuens.json", lambda _: json.dumps({"format": 2, "objects": [entry]}))
    with pytest.raises(ValueError, match=f"'{name}'|'{library}'"):
        gpuens.load(path)
