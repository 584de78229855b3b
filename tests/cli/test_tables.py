"""The same table, however it was saved; and one line for what cannot be told."""

import gzip
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuens.cli.arguments import build_parser
from gpuens.cli.features import source_of
from gpuens.cli.tables import read_samples
from tests.examples import same_partition

IDS = ["s1", "s2", "s3", "s4", "s5", "s6"]
VALUES = np.array(
    [[1.5, -2, 30], [1.25, 0.5, 31], [9.5, 4, 30], [8.75, 5.5, 45], [0.5, 1e-7, 31], [9, 6.5, 45]]
)
BARE = pd.DataFrame(VALUES, columns=["height", "weight", "age"])
FRAME = BARE.set_axis(pd.Index(IDS, name="donor"))
CLEAN = FRAME.to_csv(lineterminator="\n")
HEADER, *ROWS = CLEAN.splitlines()
# More rows than the layout is judged on, so that only the parser sees what follows them.
LONG = [f"r{row},{ROWS[row % 6].partition(',')[2]}" for row in range(1500)]
COUNTED = [str(row) for row in range(6)]
NUMERIC_IDS = [1042, 1007, 1311, 1100, 1900, 1204]


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def read(content, flags="", command="cluster", name="table.csv"):
    if isinstance(content, np.ndarray):
        np.save(name := "table.npy", content)
    else:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    options = build_parser().parse_args([command, name, *shlex.split(flags)])
    return read_samples(source_of(options, holds="labels" if command == "combine" else "numbers"))


SAME = {
    "clean": (CLEAN, IDS),
    "no ids": (BARE.to_csv(index=False), None),
    "no header": (lines(*ROWS), IDS),
    "neither": (BARE.to_csv(index=False, header=False), None),
    "ids last": (FRAME.reset_index().iloc[:, [1, 2, 3, 0]].to_csv(index=False), IDS),
    "pandas index": (BARE.to_csv(), COUNTED),
    "pandas index, no header": (BARE.to_csv(header=False), COUNTED),
    "pandas defaults": (pd.DataFrame(VALUES).to_csv(), COUNTED),
    "pandas column numbers": (pd.DataFrame(VALUES).to_csv(index=False), None),
    "pandas index and ids": (FRAME.reset_index().to_csv(), IDS),
    "pandas, saved twice": (BARE.reset_index(names="Unnamed: 0").to_csv(), COUNTED),
    "R write.csv": (FRAME.to_csv(index_label="", quoting=2), IDS),
    "R write.table": (FRAME.to_csv(index_label=False, quoting=2, sep=" "), IDS),
    "R tabs": (FRAME.to_csv(index_label=False, sep="\t"), IDS),
    "R row numbers": (BARE.to_csv(index_label=False, sep="\t"), COUNTED),
    "R write.csv2": (FRAME.to_csv(index_label="", quoting=2, sep=";", decimal=","), IDS),
    "decimal commas, bare": (BARE.to_csv(index=False, header=False, sep=";", decimal=","), None),
    "quoted decimal commas": (FRAME.to_csv(decimal=","), IDS),
    "savetxt": (lines("# a b c", *(" ".join(f"{v:.18e}" for v in row) for row in VALUES)), None),
    "aligned": (CLEAN.replace(",", "    "), IDS),
    "BOM, CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), IDS),
    "BOM, no header": ("\ufeff" + BARE.to_csv(index=False, header=False), None),
    "CR": (CLEAN.replace("\n", "\r"), IDS),
    "blank rows": (lines("", HEADER, ",,,", *ROWS[:3], "", "  ", *ROWS[3:], ",,,", ",,,"), IDS),
    "margins": (lines(",,,,,", *(f",{row}," for row in [HEADER, *ROWS])), IDS),
    "rows end in a comma": (lines(HEADER, *(f"{row}," for row in ROWS)), IDS),
    "all quoted": (FRAME.to_csv(quoting=1), IDS),
    "spaces": (CLEAN.replace(",", " , "), IDS),
    "spaces before quotes": (lines(*map(" {}".format, FRAME.to_csv(quoting=1).split())), IDS),
    "spaces between quoted decimal commas": (FRAME.to_csv(quoting=1, sep=" ", decimal=","), IDS),
    "header ends in commas": (lines(f"{HEADER},,", *ROWS), IDS),
    "Excel's hint": ("sep=;\n" + FRAME.to_csv(sep=";"), IDS),
    "comments": ('# made by "a tool", v2\n#\n#' + CLEAN, IDS),
    "minus sign": (CLEAN.replace(",-", ",−"), IDS),
}


@pytest.mark.parametrize(("content", "ids"), SAME.values(), ids=SAME)
def test_every_form_reads_as_the_clean_one(content, ids):
    samples = read(content)
    assert samples.ids == ids
    np.testing.assert_allclose(samples.values, VALUES, rtol=1e-15)


@pytest.mark.parametrize("name", ["ID", "patient_id", "Sample", "sampleId", "index", ""])
def test_numeric_ids_are_not_features(name):
    samples = read(BARE.set_axis(NUMERIC_IDS).to_csv(index_label=name))
    assert samples.ids == list(map(str, NUMERIC_IDS))
    assert samples.values.tolist() == VALUES.tolist()


@pytest.mark.parametrize("name", ["refractive_index", "ID1", "BID"])
def test_a_measurement_with_such_a_name_is_a_feature(name):
    assert read(CLEAN.replace("height", name)).values.tolist() == VALUES.tolist()


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "1e5", "NA", "SEPT2", "1-Mar", "True"],
        ["007", "008", "010", "100", "101", "002"],
        ["a,b", 'say "hi"', "two\nlines", '5" disk', "é;漢", "#6"],
        ["#1", "#2", "#3", "#4", "#5", "#6"],
    ],
)
def test_ids_stay_text(ids):
    samples = read(BARE.set_axis(pd.Index(ids, name="tag")).to_csv())
    assert (samples.ids, samples.values.tolist()) == (ids, VALUES.tolist())


def with_first_column(name, cells):
    return BARE.set_axis(pd.Index(cells, name=name)).to_csv()


# The content, what the message says, and a flag that it names and that settles it.
UNCLEAR = {
    "unknown numbers": (with_first_column("code", NUMERIC_IDS), "may be ids", "--id-column code"),
    "fractional ids": (with_first_column("id", np.arange(6) + 0.1), "like an id", "--id-column id"),
    "counter": (with_first_column("day", range(1, 7)), "counts the rows", "--drop day"),
    "repeated": (
        with_first_column("batch_id", [1, 1, 1, 2, 2, 2]),
        "like an id",
        "--drop batch_id",
    ),
    "classes": (FRAME.assign(kind=list("aabbab")).to_csv(), "text in 1 column", "--drop kind"),
    "years": (lines("land,2019,2020,2021", *ROWS), "names or data", "--header"),
    "title": (lines("My results", "", HEADER, *ROWS), "Line 1 has 1 cell", "--skip-rows 2"),
    "padded title": (lines("Results,,,", ",,,", HEADER, *ROWS), "below a title", "--skip-rows 2"),
    "units": (lines(HEADER, "who,m,kg,years", *ROWS), "another row of text", "--skip-rows 1"),
    "totals": (lines(HEADER, *ROWS, "Total,1,2,3", ",,,"), "Line 8", "--skip-footer 1"),
    "bare totals": (
        pd.DataFrame([*VALUES, VALUES.sum(axis=0)]).to_csv(index=False, header=False),
        "totals",
        "--skip-footer 1",
    ),
    "cp1252": (CLEAN.replace("age", "âge").encode("cp1252"), "not utf-8", "--encoding cp1252"),
    "UTF-16": (CLEAN.encode("utf-16"), "not utf-8", "--encoding utf-16"),
}


@pytest.mark.parametrize(("content", "cause", "flag"), UNCLEAR.values(), ids=UNCLEAR)
def test_the_message_names_the_cause_and_a_flag_that_settles_it(content, cause, flag):
    with pytest.raises(ValueError, match=cause) as refusal:
        read(content)
    assert flag in str(refusal.value)
    assert read(content, flag).values.tolist() == VALUES.tolist()


def beside_names(name, cells):
    return FRAME.assign(**{name: cells}).to_csv(index_label="name")


@pytest.mark.parametrize("flags", ["", "--id-column name"])
@pytest.mark.parametrize("cells", [NUMERIC_IDS, [3, 3, 8, 8, 1, 2]])
@pytest.mark.parametrize("name", ["cases", "cells", "Patients", "genes", "samples"])
def test_a_count_of_things_is_a_feature(name, cells, flags):
    samples = read(beside_names(name, cells), flags)
    assert (samples.ids, samples.values[:, -1].tolist()) == (IDS, cells)


def test_a_count_of_things_is_not_taken_for_ids_unasked():
    counted = BARE.assign(cases=NUMERIC_IDS).to_csv(index=False)
    assert read(counted).values[:, -1].tolist() == NUMERIC_IDS
    with pytest.raises(ValueError, match="--no-id-column"):
        read(with_first_column("cases", NUMERIC_IDS))
    assert read(with_first_column("genes", IDS)).ids == IDS


@pytest.mark.parametrize(
    ("name", "cells"),
    [("cell_number", NUMERIC_IDS), ("index", NUMERIC_IDS), ("cell", [1.5, 2, 3.25, 7, 9, 4.5])],
)
def test_numbers_that_could_be_a_second_id_are_not_dropped_unasked(name, cells):
    content = beside_names(name, np.array(cells, object))
    with pytest.raises(ValueError, match=f"--drop {name}.*--id-column name if they are data"):
        read(content)
    assert read(content, "--id-column name").values[:, -1].tolist() == cells


@pytest.mark.parametrize(("name", "cells"), [("patient_id", NUMERIC_IDS), ("row", range(6))])
def test_what_can_only_be_a_second_id_is_left_out(name, cells):
    samples = read(beside_names(name, cells))
    assert (samples.ids, samples.values.tolist()) == (IDS, VALUES.tolist())
    assert f"left out column {name!r}" in samples.notes[-1]


@pytest.mark.parametrize("command", ["cluster", "combine"])
@pytest.mark.parametrize(("name", "flags"), [("id", ""), ("tag", "--id-column tag")])
def test_an_empty_id_column_is_called_empty(command, name, flags):
    content = lines(f"{name},a,b", ",1,2", ",1,2", ",2,1")
    with pytest.raises(ValueError, match=f"column '{name}': it is empty.*--drop {name}"):
        read(content, flags, command)
    assert read(content, f"--drop {name}", command).values.shape == (3, 2)


def test_ids_are_suspected_among_counts_that_also_all_differ():
    counts = pd.DataFrame({"a": [5, 80, 12, 700, 3, 41], "b": [90, 2, 315, 17, 8, 64]})
    assert read(counts.to_csv(index=False)).values.tolist() == counts.to_numpy().tolist()
    with pytest.raises(ValueError, match="--id-column donor"):
        read(counts.set_axis(NUMERIC_IDS).to_csv(index_label="donor"))


def test_a_suspect_column_can_be_kept_as_data():
    samples = read(with_first_column("code", NUMERIC_IDS), "--no-id-column")
    assert (samples.ids, samples.values[:, 0].tolist()) == (None, NUMERIC_IDS)


@pytest.mark.parametrize(("separator", "mark"), [(";", "."), ("\t", ",")])
def test_a_mark_before_three_digits_could_be_either(separator, mark):
    content = lines("a|b", "1_234|5", "12_500|5").replace("|", separator).replace("_", mark)
    with pytest.raises(ValueError, match=r"Line 2, column 'a'.*--decimal.*--thousands"):
        read(content)
    assert read(content, f"--decimal {mark}").values[:, 0].tolist() == [1.234, 12.5]
    assert read(content, f"--thousands {mark}").values[:, 0].tolist() == [1234, 12500]


def test_one_column_of_decimal_commas_could_be_two():
    content = lines("height", "1,5", "2,25", "3,5")
    with pytest.raises(ValueError, match="--sep ';'"):
        read(content)
    assert read(content, "--sep ';'").values.tolist() == [[1.5], [2.25], [3.5]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("s7,TRUE,2,3", "Line 7, column 'height': 'TRUE' is not a finite"),
        ('s7,"1,200.5",2,3', "Line 7, column 'height'.*--thousands"),
        ('s7,"1,5",2,3', "Line 7, column 'height'.*decimal mark"),
        ("s7,1.5,2", "Line 7 has 3 cells, but the others have 4"),
        ("s7,1.5,2,3,4", "Line 7 has 5 cells"),
        ('"s7,1.5,2,3', "Line 7 has a stray quote"),
        (HEADER, "Line 7 repeats the header"),
    ],
)
def test_a_bad_row_is_named_and_never_dropped(row, message):
    with pytest.raises(ValueError, match=message):
        read(lines(HEADER, *ROWS[:4], "", row, *ROWS[4:]))
    with pytest.raises(ValueError, match=message.replace("Line 7", "Line 1502")):
        read(lines(HEADER, *LONG, row, '"s8",1,2,3'))


@pytest.mark.parametrize(
    ("header", "row", "last", "message"),
    [
        ("id,a,b", "s{},1,2", "s,1", "has 2 cells"),
        ("a,b,id", "1,2,s{}", "1,2", "has 2 cells"),
        ("id,a,b", "s{},x,y", "id,a,b", "repeats the header"),
    ],
)
def test_what_a_parser_might_let_pass_far_down_is_refused(header, row, last, message):
    with pytest.raises(ValueError, match=f"Line 1502 {message}"):
        read(lines(header, *map(row.format, range(1500)), last), command="combine")


def test_unusual_cells_far_down_are_read():
    samples = read(lines(HEADER, *LONG, ",,,", '"a\nb",−1.5,2,100000000000000000000000'))
    assert (samples.ids[-2:], samples.values[-1].tolist()) == (["r1499", "a\nb"], [-1.5, 2, 1e23])


def test_a_typo_does_not_turn_the_first_row_into_a_header():
    with pytest.raises(ValueError, match="--no-header"):
        read(lines("1.5,oops,2.5", "1.25,3.5,2.5", "2.5,3.5,4.5"))


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", "", "empty"),
        (",,\n,,\n", "", "no rows"),
        (lines(HEADER), "", "no rows of data"),
        (CLEAN, "--id-column who", "no column has that name.*donor, height"),
        (CLEAN, "--keep PC*", "--keep PC.: no column has that name"),
        (CLEAN, "--skip-rows 9", "empty"),
        (CLEAN, "--drop 2 --drop 3 --drop 4", "No column of data"),
        (np.array([{}]), "", "Object arrays cannot be loaded"),
        (np.zeros((2, 2, 2)), "", "must be a table"),
    ],
)
def test_useless_input_is_refused(content, flags, message):
    with pytest.raises(ValueError, match=message):
        read(content, flags)


def test_transposing_takes_the_ids_from_the_header(run):
    content = FRAME.T.to_csv(index_label="gene", sep="\t")
    samples = read(content, "--transpose")
    assert (samples.ids, samples.values.tolist()) == (IDS, VALUES.tolist())
    assert (
        "look like genes: to cluster the columns, add --transpose"
        in run("cluster table.csv -k 1").err
    )


def test_gzip():
    packed = gzip.compress(CLEAN.encode())
    assert read(packed, name="table.csv.GZ").values.tolist() == VALUES.tolist()
    with pytest.raises(ValueError, match="ended before"):
        read(packed[:-10], name="table.csv.gz")


def test_npy():
    assert read(VALUES).values.tolist() == VALUES.tolist()
    assert read(VALUES.T, "--transpose").values.tolist() == VALUES.tolist()
    with_ids = np.column_stack([NUMERIC_IDS, VALUES])
    with pytest.raises(ValueError, match="--id-column 1"):
        read(with_ids)
    samples = read(with_ids, "--id-column 1")
    assert (samples.ids, samples.values.tolist()) == (list(map(str, NUMERIC_IDS)), VALUES.tolist())


LABELS = pd.DataFrame(
    {
        "kmeans": [1, 1, 2, 2, None, 3],
        "marker": ["T cell", "T cell", "B", "NA", "B", "T cell"],
        "run_id": [10**17, 10**17 + 1, 10**17 + 1, -1, 10**17, 10**17],
    },
    pd.Index(IDS, name="donor"),
)
CODES = np.array([[0, 0, 1, 1, -1, 2], [0, 0, 1, -1, 1, 0], [0, 1, 1, -1, 0, 0]]).T


@pytest.mark.parametrize("columns", [[0, 1, 2], [0, 2], [1], [2]])
@pytest.mark.parametrize(
    "form",
    [
        {},
        {"index": False},
        {"header": False},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "index_label": False, "na_rep": "NA", "quoting": 2},
    ],
    ids=str,
)
def test_labels_of_any_kind(columns, form):
    samples = read(LABELS.iloc[:, columns].to_csv(**form), command="combine")
    assert samples.ids == (IDS if form.get("index", True) else None)
    assert np.array_equal(samples.values < 0, CODES[:, columns] < 0)
    assert all(map(same_partition, samples.values.T, CODES[:, columns].T))


def test_text_labels_without_a_header_lose_no_row():
    assert read(lines("a,x", "a,x", "b,y", "b,x"), command="combine").values.shape == (4, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN, r"height \(fractions\), weight.*gpuens cluster"),
        (lines("a,b", "1,1", "1,#REF!", "2,2", "2,2"), "Line 3, column 'b': '#REF!'"),
        (lines("a,b,c", "1,1,1", "1,1,1", "1,2", "2,2,1,1", "2,2,2"), "Line 4 has 2 cells"),
        (lines("0,1,2", "0,1,2", "1,0,0", "1,0,0"), "--header or --no-header"),
        (lines("Report,,", "cell,a,b", "c1,1,1", "c2,1,1", "c3,2,2"), "--skip-rows 1"),
    ],
)
def test_unclear_labels_are_refused(content, message):
    with pytest.raises(ValueError, match=message):
        read(content, command="combine")


def test_an_empty_row_among_missing_labels_could_be_a_sample():
    content = lines("a,b", "1,1", ",", "2,", "2,2", "")
    with pytest.raises(ValueError, match=r"Line 3.*--empty-rows"):
        read(content, command="combine")
    assert (read(content, "--empty-rows keep", "combine").values < 0).sum(1).tolist() == [
        0,
        2,
        1,
        0,
    ]
    with pytest.warns(UserWarning, match="Line 3 is empty and was skipped"):
        skipped = read(content, "--empty-rows skip", "combine")
    assert len(skipped.values) == 3
    assert "skipped 1 empty row, first on line 3" in skipped.notes


@pytest.mark.parametrize("cell", ["", "NA", " NaN ", ".", "null"])
def test_a_missing_value_is_nan_and_has_a_place(cell):
    samples = read(lines(HEADER, *LONG, "", '"two\nlines",1,2,3', f"s7,1.5,{cell},3"))
    assert np.argwhere(np.isnan(samples.values)).tolist() == [[1501, 1]]
    assert samples.place(1501, 1) == "Line 1505, column 'weight'"


@pytest.mark.parametrize("last", ["", '2,2,"t"'])
def test_a_stray_quote_swallows_no_rows(last):
    with pytest.raises(ValueError, match="Line 3 has a stray quote"):
        read(lines("a,b,id", "1,1,p", '1,1,"q', "2,2,r", "2,2,s", last), command="combine")


@pytest.mark.parametrize(("separator", "cell"), [("\t", "1,5"), (";", "1.500")])
def test_an_unusual_decimal_mark_that_first_shows_far_down(separator, cell):
    content = lines("a|b", *["1|2"] * 1500, f"{cell}|2").replace("|", separator)
    with pytest.raises(ValueError, match=r"Line 1502.*(--decimal|--thousands)"):
        read(content)
    assert read(content, f"--decimal {cell[1]}").values[-1].tolist() == [1.5, 2]


def test_a_stray_quote_is_found_in_a_file_of_many_blocks():
    with pytest.raises(ValueError, match="Line 1502 has a stray quote"):
        read(lines(HEADER, *LONG, '"s7,1.5,2,3', *LONG * 150))


def test_text_that_runs_over_several_lines_in_every_row():
    notes = [f"Seen on day {day % 2},\nagain later;\nand well" for day in range(6)]
    samples = read(FRAME.assign(**{"notes\nby doctor": notes}).to_csv(), "--drop-text")
    assert (samples.ids, samples.values.tolist()) == (IDS, VALUES.tolist())


def test_a_value_far_down_in_a_margin_is_not_lost():
    with pytest.raises(ValueError, match="Line 1 lacks some names"):
        read(lines("id,a,b,", *map("s{},1,2,".format, range(1500)), "s,1,2,5"))


def test_a_column_of_true_and_false_is_ones_and_zeros():
    content = FRAME.assign(smokes=["TRUE", "FALSE", "True", "false", "TRUE", "TRUE"]).to_csv()
    assert read(content).values[:, -1].tolist() == [1, 0, 1, 0, 1, 1]


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--keep *eight", ["height", "weight"]),
        ("--keep age --keep 2", ["height", "age"]),
        ("--keep * --drop w*", ["height", "age"]),
    ],
)
def test_columns_by_name_position_or_pattern(flags, names):
    samples = read(CLEAN, flags)
    assert (samples.ids, samples.names) == (IDS, names)
    assert samples.values.tolist() == FRAME[names].to_numpy().tolist()


def test_a_column_kept_by_its_name_is_data_whatever_it_looks_like():
    samples = read(with_first_column("id", NUMERIC_IDS), "--keep id --keep age")
    assert (samples.ids, samples.values[:, 0].tolist()) == (None, NUMERIC_IDS)


def test_every_column_of_text_is_listed_at_once():
    content = FRAME.assign(**{f"q{at}": list("aabbab") for at in range(15)}).to_csv()
    names = ", ".join(f"q{at}" for at in range(15))
    with pytest.raises(ValueError, match=f"15 columns: {names}.*--drop-text.*--metric gower"):
        read(content)
    samples = read(content, "--drop-text")
    assert (samples.names, samples.values.tolist()) == (list(FRAME), VALUES.tolist())


@pytest.mark.parametrize("n", [30, 3000])
def test_counts_beside_labelings_are_named_and_can_be_left_out(n):
    rng = np.random.default_rng(0)
    seurat = pd.DataFrame(
        {
            "nCount_RNA": rng.integers(500, 20_000, n),
            "nFeature_RNA": rng.integers(200, 2500, n),
            "percent.mt": rng.uniform(0, 5, n),
            "res.0.5": rng.integers(0, 4, n),
            "res.80": rng.integers(0, n // 2, n),
        },
        [f"AAAC{row}-1" for row in range(n)],
    )
    with pytest.raises(ValueError, match=r"nCount_RNA.*nFeature_RNA.*percent.mt.*--keep") as error:
        read(seurat.to_csv(), command="combine")
    assert "res." not in str(error.value)
    assert read(seurat.to_csv(), "--keep res.*", "combine").names == ["res.0.5", "res.80"]


def test_labels_that_look_alike_get_a_warning():
    with pytest.warns(UserWarning, match="'T cell' and 't cell.' look alike"):
        read(lines("a,b", "T cell,1", "t cell.,1", "B,2", "B,2"), command="combine")


def test_labels_that_differ_only_in_how_they_are_stored_are_one():
    content = lines("a,b", "T cell,1", "T\xa0cell,１", "é,2", "e\u0301,2.0", "é,2")
    assert read(content, "--header", "combine").values.T.tolist() == [
        [0, 0, 1, 1, 1],
        [2, 2, 3, 3, 3],
    ]


@pytest.mark.parametrize(
    ("cell", "flags"),
    [
        ("−1.234,5", "--thousands ."),
        ("-1\u202f234,5", "--thousands ' '"),
        ("-1,234.5", "--thousands ,"),
        ("-1'234.5", '--thousands "\'"'),
    ],
)
def test_grouped_digits_beside_missing_values(cell, flags):
    samples = read(lines("id;a;b", f"p;{cell};", "q;.;", "r; 7 ;"), flags)
    np.testing.assert_array_equal(samples.values[:, 0], [-1234.5, np.nan, 7])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    ids=st.lists(st.from_regex(r'[a#"][a1 ,;|"\n]{0,4}é', fullmatch=True), min_size=3, unique=True),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([0, 1, 2]),
    end=st.sampled_from(["\n", "\r\n"]),
    gap=st.sampled_from(["", "NA"]),
)
def test_what_pandas_writes_is_read_back_exactly(ids, separator, decimal, quoting, end, gap):
    values = np.random.default_rng(len(ids)).normal(size=(len(ids), 3))
    values[1, 1] = np.nan
    content = pd.DataFrame(values, pd.Index(ids, name="id"), list("abc")).to_csv(
        sep=separator, decimal=decimal, quoting=quoting, lineterminator=end, na_rep=gap
    )
    samples = read(content)
    assert samples.ids == ids
    np.testing.assert_array_equal(samples.values, values)
