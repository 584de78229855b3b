"""Files that are not plain delimited text give what the same table gives as CSV."""

import gzip
import sys
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from gpuens.cli.tables import Source, read_samples
from tests.cli.test_tables import BARE, FRAME, IDS, VALUES, lines

GENES = FRAME.T.to_csv(sep="\t", header=False).splitlines()
NAMES = list(FRAME)


def read(name, **flags):
    return read_samples(Source(Path(name), **flags))


def assert_is_the_table(samples, ids=IDS, names=NAMES):
    assert (samples.ids, samples.names, samples.values.tolist()) == (ids, names, VALUES.tolist())


@pytest.mark.parametrize(
    ("frame", "ids"),
    [
        (FRAME, IDS),
        (FRAME.reset_index(), IDS),
        (FRAME.rename_axis(None), IDS),
        (FRAME.convert_dtypes(), IDS),
        (BARE, None),
        (BARE.set_axis([5, 3, 9, 1, 0, 7]), list("539107")),
    ],
)
def test_parquet(frame, ids):
    frame.to_parquet("table.parquet")
    assert_is_the_table(read("table.parquet"), ids)


def test_parquet_with_a_column_of_vectors_among_others():
    others = {"tags": [["a"], [], ["b", "c"]] * 2, "words": [["a"]] * 6, "image": [b"\xff"] * 6}
    vectors = pa.array(VALUES.tolist(), pa.list_(pa.float32()))
    pq.write_table(pa.table({"id": IDS, "vector": vectors, **others}), "table.parquet")
    samples = read("table.parquet", drop_text=True)
    assert (samples.ids, samples.names) == (IDS, ["vector_0", "vector_1", "vector_2"])
    np.testing.assert_array_equal(samples.values, VALUES.astype(np.float32), strict=True)


def test_mixed_columns_keep_their_kinds():
    frame = FRAME.assign(zone=pd.Categorical([1, 2, 1, None, 2, 1]), kind=[*"aabba", None])
    frame.to_csv("table.csv")
    frame.astype({"zone": "string"}).astype({"zone": "category"}).to_parquet("table.parquet")
    for samples in (
        read("table.parquet", holds="mixed"),
        read("table.csv", holds="mixed", category=["zone"]),
    ):
        assert samples.values.iloc[:, :3].to_numpy().tolist() == VALUES.tolist()
        assert samples.values.iloc[:, 3].fillna("-").tolist() == list("121-21")
        assert samples.values.iloc[:, 4].fillna("-").tolist() == list("aabba-")


def test_xlsx_with_margins_a_title_and_several_sheets():
    FRAME.to_excel("book.xlsx", startrow=2, startcol=1)
    assert_is_the_table(read("book.xlsx"))
    book = openpyxl.load_workbook("book.xlsx")
    book.active["B1"] = "Donors\nof 2024"
    book.create_sheet("Notes", 0)["A1"] = "Measured twice"
    book.save("book.xlsx")
    with pytest.raises(ValueError, match="--sheet with one of 'Notes', 'Sheet1'"):
        read("book.xlsx")
    with pytest.raises(ValueError, match=r"line 3, below a title. Add --skip-rows 2"):
        read("book.xlsx", sheet="Sheet1")
    assert_is_the_table(read("book.xlsx", sheet="Sheet1", skip_rows=2))


def test_h5ad():
    obs = pd.DataFrame({"leiden": pd.Categorical(list("001122")), "mt": VALUES[:, 0]}, IDS)
    data = anndata.AnnData(scipy.sparse.csc_matrix(VALUES), obs, pd.DataFrame(index=NAMES))
    data.obsm["X_pca"], data.layers["counts"] = VALUES, VALUES
    data.write_h5ad("cells.h5ad")
    samples = read("cells.h5ad", drop=["weight"])
    assert (samples.ids, samples.names) == (IDS, ["height", "age"])
    assert samples.values.toarray().tolist() == VALUES[:, ::2].tolist()
    assert_is_the_table(read("cells.h5ad", matrix="X_pca"), names=None)
    assert_is_the_table(read("cells.h5ad", matrix="counts"))
    labels = read("cells.h5ad", holds="labels", keep=["leiden"])
    assert (labels.ids, labels.values.T.tolist()) == (IDS, [[0, 0, 1, 1, 2, 2]])
    with pytest.raises(ValueError, match=r"no X_umap.*X_pca"):
        read("cells.h5ad", matrix="X_umap")


def described(row, about):
    return row.replace("\t", f"\t{about}\t", 1)


GCT_2 = lines(
    "#1.2", "3\t6", "\t".join(["Name", "Description", *IDS]), *(described(r, "na") for r in GENES)
)
GCT_3 = lines(
    "#1.3",
    "3\t6\t2\t1",
    "\t".join(["id", "symbol", "length", *IDS]),
    "\t".join(["dose", "na", "na", *"112233"]),
    *(described(row, "x\t17") for row in GENES),
)
GEO = lines(
    '!Series_title\t"A 5" disk"',
    "",
    "\t".join(["!Sample_title", *(f'"patient {name}"' for name in IDS)]),
    "!series_matrix_table_begin",
    "\t".join(f'"{name}"' for name in ["ID_REF", *IDS]),
    *GENES,
    "!series_matrix_table_end",
)


@pytest.mark.parametrize("content", [GCT_2, GCT_3, GEO], ids=["GCT 1.2", "GCT 1.3", "GEO"])
def test_the_samples_of_an_expression_file_are_its_columns(content):
    Path("genes.txt.gz").write_bytes(gzip.compress(content.encode()))
    samples = read("genes.txt.gz")
    assert_is_the_table(samples)
    line = 1 + next(at for at, row in enumerate(content.splitlines()) if row.startswith("age"))
    assert samples.place(1, 2) == f"Line {line}, column 's2'"
    assert_is_the_table(read("genes.txt.gz", transpose=True))
    assert read("genes.txt.gz", transpose=False).ids == NAMES
    Path("short.txt").write_text(content.partition("age")[0])
    with pytest.raises(ValueError, match=r"not 3 genes by 6 samples|cut short"):
        read("short.txt")


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.h5ad", "a.gz"])
@pytest.mark.parametrize("content", ["", "a,b\n1,2\n"])
def test_a_file_that_is_not_what_its_name_says(run, name, content):
    Path(name).write_text(content)
    status, _, err = run(f"cluster {name}")
    assert (status, err.startswith(f"gpuens: error: {name}: "), err.count("\n")) == (1, True, 1)


def test_a_missing_library_names_the_extra(run, monkeypatch):
    FRAME.to_excel("book.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "the io extra" in run("cluster book.xlsx").err
