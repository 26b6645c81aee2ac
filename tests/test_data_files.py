import csv
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FAULTS, target_of, write

from rwmh_cli.config.reader import Document, read_file
from rwmh_cli.config.study import build_study, document_of
from rwmh_cli.errors import InputError
from rwmh_cli.readers.data import Stated, Table
from rwmh_cli.readers.rows import Header
from rwmh_cli.targets.definition import Definition


def read(text, wanted="xy"):
    return Table.read(text.encode(), "d.csv", list(wanted))


@pytest.mark.parametrize(
    ("text", "last_line"),
    [
        ("x,y\n1.5,2\n-3,4000\n", 3),
        ("\ufeffx,y\r\n1.5,2\r\n-3,4e3", 3),
        ("x,y\r1.5,2\r-3,4000\r", 3),
        ("x;y\n1,5;2\n-3;4,0E+03\n", 3),
        ("x;y\n1.5;2\n-3;4000\n", 3),
        ("x\ty\n1,5\t2\n−3\t4000\n", 3),
        ("x;y\n1,500;2,0\n-3;4000\n", 3),
        ("X,Y\n1.5,2\n-3,4000\n", 3),
        ("X, Y\nx,y\n1.5,2\n-3,4000\n", 4),
        ("Regression of y on x\n  x    y\n1.5    2\n -3 4000\n", 4),
        ('"x" "y" "note"\n"1" 1.5 2 "a, b"\n"2" -3 4000 "c"\n', 3),
        ("# x, y\nx,y\n1.5,2\n-3,4000\n", 4),
        ("# x y\n1.5 2\n-3 4000\n", 3),
        ("x;y\n1.500;2.0\n-3;4000\n", 3),
        ("sep=;\nx;y;weight, kg\n1,5;2;a, b\n-3;4000;\n", 4),
        ('Survey of x, y and more\n\n,,\n"x","y"\n\n1.5,2\n,\n  \n-3,4000\n\n,\n', 9),
        ('"A title\nx,y\n1.5,2\n-3,4000\n', 4),
        ("x, y\n\nx,y,z\n1.5,2,\n-3,4000,\n", 5),
        (' x , y \n 1.5 , "2"\n-3\u00a0, +4000\n', 3),
        ("x,y\n1.5,2,\n-3,4000,\n", 3),
        ("x,y,,\n1.5,2\n-3,4000,,\n", 3),
        (',x,note,y,note\n"1",1.5,"a, ""b""",2,NA\n"2",-3,,4000,#\n', 3),
        ('x,"long\nname",y\n1.5,"two\n\nlines",2\n-3,5" nail,4000\n', 6),
        ("id,x,y\n#1,1.5,2\n#2,-3,4000\n", 3),
    ],
)
def test_files_as_people_save_them(text, last_line):
    table = read(text)
    assert (table.numbers("x").tolist(), table.numbers("y").tolist()) == ([1.5, -3], [2, 4000])
    assert table.place(1) == f"d.csv, line {last_line}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *[(f"x,y\n1,2\n\n3,{gap}\n", "line 4, column 'y': the value is missing") for gap in ("", "NA", "nan", " ")],
        *[(f"x,y\n1,{big}\n", "line 2, column 'y': the value is infinite") for big in ("inf", "-Infinity", "1e999")],
        ("y\n1\n\n2\n", "line 3, column 'y': the value is missing"),
        ("x,y\n1,2\n3,12%\n", "line 3, column 'y': '12%' is not a number"),
        ("x,y\n1,2\nx,y\n3,4\n", "line 3, column 'y': 'y' is not a number"),
        ("x,y\n1\nx,y\n3,4\n", "line 2 has 1 field"),
        ("x,y,z\n1,2,3\n4,5\n", "line 3 has 2 fields, but the header on line 1 has 3"),
        ("x,y\n1,2\n3,4,5\n6\n", "line 3 has 3 fields"),
        ("x,y,note\n1,2,a\n3,4,5,\n", "line 3 has 4 fields"),
        ("x,y,note\n3,4,5,\n1,2,a\n", "line 2 has 4 fields"),
        ('x,y,z\n"a,b",2\n1,2,3\n', "line 2 has 2 fields"),
        ("y\n1,5\n2,5\n", "line 2 has 2 fields.*decimal comma"),
        ("x,y,y\n1,2,3\n", "line 1: more than one column is named 'y'"),
        ('x,y\n1,"1,234"\n', "line 2, column 'y': '1,234' could have decimals or a thousands"),
        ('x,y\n1,"1,5"\n', "line 2, column 'y'.*semicolons or tabs"),
        ("x;y\n1;900\n2;1,234\n", "line 3, column 'y': '1,234' could have.*'decimal: comma' or 'decimal: point'"),
        ("x\ty\n1\t900\n2\t1.234\n", "line 3, column 'y': '1.234' could have"),
        ("x,Y\n1,2\nx,y\n3,4\n", "line 3, column 'y': 'y' is not a number"),
        ("x;y\n1;2;3\n2;3;4\n", "line 2 has 3 fields"),
        ("1,2\n3,4\n", "line 1 has numbers where names"),
        ("x;y\n1;2,5\n2;1.234\n", "line 3, column 'y': '1.234' could have"),
        ("x;y\n1,5;900\n2;1.234\n", "line 3, column 'y': '1.234' could have"),
        ("x;y\n1;900\n2;1.234\n", "line 3, column 'y': '1.234' could have"),
        ("x\ty\n1\t900\n2\t1,234\n", "line 3, column 'y': '1,234' could have"),
        ("x;y\n1.5;900\n2;1,234\n", "line 3, column 'y': '1,234' could have"),
        ("x;y\n1;2,5\n1;3,5\n2;1.5\n", "line 4, column 'y'.*one decimal mark"),
        *[(f"x;y\n1;{big}\n", "has a thousands separator") for big in ("1.234,5", "1 234", "1'234.5", "1,234,567")],
        ("x,y\na,1\nb,2\n\nTotal,3\n", "line 5 looks like a total"),
        ("x,y\na,1\nb,2\nMean:,1.5\nSD,0.7\n", "line 4 looks like a total"),
        ("x,y\na,1\nb,2\nc,4\n,7\n", "line 5 looks like a total"),
        ("x,y\n1,2\nSource: a book\n", "line 3 has 1 field.*note"),
        ('x,y\n"a,1\nb,2\n', "line 2: a quotation mark"),
        ('x,y\na,1\n",2\n",3\n', "line 3: a quotation mark"),
        ("x,y\n\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_faults_name_their_place(text, message):
    with pytest.raises(InputError, match=f"^d.csv.*{message}"):
        read(text, "y").numbers("y")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("text", ["y,é\n1,2\n", "y,€\n1,2\n"])
def test_other_encodings_are_refused(text, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        Table.read(text.encode(encoding), "d.csv", ["y"])


def test_one_column_may_have_empty_rows_around_it_and_decimal_commas():
    assert read("Title\n\ny\n\n1\n2\n\n\n", "y").numbers("y").tolist() == [1, 2]
    assert read("y;\n1,5\n2\n", "y").numbers("y").tolist() == [1.5, 2]


@pytest.mark.parametrize("wanted", [["score", "mom_qi"], ["scor"], ["other"], []])
def test_a_misspelt_name_still_finds_the_header(wanted):
    assert read("Children, 2007\n\nscore;mom_iq\n1;2,5\n3;4\nragged\n", wanted).names == ["score", "mom_iq"]


def test_truth_values_are_ones_and_zeros():
    assert read("y\nTRUE\nfalse\nTrue\n", "y").numbers("y").tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("cells", "labels", "codes"),
    [
        (["10", "9", "10.0", "-0.5", "0", "-0"], ["-0.5", "0", "9", "10"], [3, 2, 3, 0, 1, 1]),
        (["Tokyo", " Oslo", "None", "Tokyo"], ["None", "Oslo", "Tokyo"], [2, 1, 0, 2]),
        (["\u00e9", "e\u0301", "Na", "Nan"], ["Na", "Nan", "\u00e9"], [2, 2, 0, 1]),
        (["-", "+", "#1"], ["#1", "+", "-"], [2, 1, 0]),
        (["10", "9", "b"], ["10", "9", "b"], [0, 1, 2]),
        (["total", "part", "total"], ["part", "total"], [1, 0, 1]),
        (["9007199254740993", "9007199254740992"], ["9007199254740992", "9007199254740993"], [1, 0]),
    ],
)
def test_labels(cells, labels, codes):
    for table in read("\n".join(["g", *cells]), "g"), Table.inline({"g": cells}):
        found = table.labels("g")
        assert (found[0], found[1].tolist(), found[1].dtype) == (labels, codes, np.int64)


MISSING_MARKS = [
    *("#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#N/A", "#SPILL!", "#GETTING_DATA", "####"),
    *("#NV", "#WERT!", "#¡VALOR!", "#¿NOMBRE?", "#Н/Д", "#ДЕЛ/0!", "#N/D", "Err:502"),
    *(".", ".a", ".Z", "._", "NA", "<NA>", "NA_character_", "nan", "NaT", "NULL", "null", "(null)", "\\N"),
    *("n/a", "N.A.", "-", "—", "?"),
    *("<undefined>", "<missing>", "(blank)", "(Leer)", "(Missing)", "undefined", "*", "*****"),
    *("#N/A N/A", "#N/A Field Not Applicable", "1.#QNAN", "-1.#IND", "-1.#IND00", "-nan(ind)"),
]


@pytest.mark.parametrize("mark", MISSING_MARKS)
def test_a_missing_value_is_neither_a_group_nor_a_word(mark):
    table = read(f"x,y\na,1\n{mark},{mark}\n")
    with pytest.raises(InputError, match=r"line 3, column 'x': the value is missing.*exact_labels: \[x\]"):
        table.labels("x")
    with pytest.raises(InputError, match="line 3, column 'y': the value is missing"):
        table.numbers("y")
    with pytest.raises(InputError, match="item 2, column 'x': the value is missing"):
        Table.inline({"x": ["a", mark]}).labels("x")


@pytest.mark.parametrize("other", ["NEW YORK", "New  York", "New\u00a0York", "NewYork", "New York.", "Ｎew York\u200b"])
def test_two_spellings_are_not_two_groups_unless_the_config_says_so(other):
    raw = f"g\nNew York\nOslo\n{other}\n".encode()
    with pytest.raises(InputError, match=r"line 4, column 'g'.*'New York' \(d.csv, line 2\).*exact_labels: \[g\]"):
        Table.read(raw, "d.csv", ["g"]).labels("g")
    assert set(Table.read(raw, "d.csv", ["g"], Stated(exact_labels=["g"])).labels("g")[0]) == {
        "New York",
        "Oslo",
        other,
    }


@pytest.mark.parametrize(("first", "second"), [("1.1", "1.10"), ("01", "1"), ("001", "01"), ("2.50", "2.500")])
def test_codes_that_are_equal_as_numbers_do_not_merge_in_silence(first, second):
    raw = f"g\n{first}\n10\n{second}\n".encode()
    with pytest.raises(InputError, match=rf"line 4, column 'g': '{second}' .* zeros from '{first}'.*exact_labels"):
        Table.read(raw, "d.csv", ["g"]).labels("g")
    for accepted in False, True:
        labels, codes = Table.read(raw, "d.csv", ["g"], Stated("", ["g"], accepted)).labels("g")
        assert (labels, codes.tolist()) == ([first, second, "10"], [0, 2, 1])
    assert Table.read(raw, "d.csv", ["g"], Stated(accepted=True)).labels("g")[1].tolist() == [0, 1, 0]


def test_one_number_as_programs_write_it_is_one_label():
    assert read("g\n1\n1.0\n1.00\n1e+05\n100000\n.5\n0.5\n07\n", "g").labels("g")[0] == ["0.5", "1", "7", "100000"]


def test_an_empty_label_is_missing_even_among_exact_ones():
    with pytest.raises(InputError, match="item 2, column 'g': the value is missing"):
        Table.inline({"g": ["NA", None]}, stated=Stated(exact_labels=["g"])).labels("g")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("spss_cmp", "spss_cmp.csv, line 5, column 'sex': the value is missing"),
        ("label_case", "label_case.csv, line 3, column 'clinic': 'North' differs .* 'NORTH'"),
    ],
)
def test_studies_with_doubtful_labels_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        build_study(read_file(FAULTS / f"{name}.yaml"))


@pytest.mark.parametrize(
    ("columns", "wanted", "names"),
    [
        (["Score", "AGE"], ["score", "Age"], ["score", "Age"]),
        (["n", "N"], ["n", "N"], ["n", "N"]),
        (["x"], ["x", "X"], ["x"]),
        (["Ab", "AB"], ["ab"], ["Ab", "AB"]),
    ],
)
def test_a_name_in_another_case_matches_when_it_is_the_only_one(columns, wanted, names):
    assert read(",".join(columns) + "\n" + ",".join("1" * len(columns)), wanted).names == names
    assert Table.inline(dict.fromkeys(columns, 1), wanted).names == names


def test_a_column_does_not_take_the_place_of_a_parameter_in_another_case():
    model = {"parameters": ["mu"], "model": "y ~ normal(mu, 1)\nmu ~ normal(Mu, 1)"}
    target = target_of({"data": pl.DataFrame({"Y": [1.0, 2.0], "MU": [3.0, 4.0]}), **model})
    assert target.names == target_of({"data": {"y": [1.0, 2.0], "Mu": [3.0, 4.0]}, **model}).names == ("mu",)


GROUPS = {"data": "d.csv", "parameters": {"a": {"by": "g"}}, "model": "y ~ normal(a[g], 1)"}


@pytest.mark.parametrize(
    ("text", "stated", "labels"),
    [
        ("g;y\n1,234;1\n900;2\n", {"decimal": "comma"}, ["1.234", "900"]),
        ("g;y\n1,234;1\n900;2\n", {"decimal": "point"}, ["900", "1234"]),
        ("g;y\n1.234;1.000,5\n900;2\n", {"decimal": ","}, ["900", "1234"]),
        ('g,y\n"1,5",1\n2,2\n', {"decimal": "Comma"}, ["1.5", "2"]),
        ("G,y\nAa,1\naa,2\nNA,3\n", {"exact_labels": "g"}, ["Aa", "NA", "aa"]),
    ],
)
def test_the_config_settles_what_the_file_cannot_and_is_stored(text, stated, labels):
    write("d.csv", text)
    study = build_study(document_of({"target": GROUPS | stated}))
    write("inputs/d.csv", text)
    for built in study, build_study(Document(study.config)):
        assert list(built.targets[0].names) == [f"a[{label}]" for label in labels]


def test_exact_labels_must_name_a_column():
    write("d.csv", "g,y\na,1\n")
    with pytest.raises(InputError, match="exact_labels: the data has no column 'h'"):
        target_of(GROUPS | {"exact_labels": ["h"]})


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("g,y\nNORTH,1\nNorth,2\n", ["NORTH", "North"]),
        ("g,y\n#NULL!,1\n2,2\n", ["#NULL!", "2"]),
        ("g;y\n1,234;1\n2;2\n", ["1.234", "2"]),
        ("g\ty\n1.234\t1\n2\t2\n", ["1.234", "2"]),
    ],
)
def test_a_finished_run_keeps_the_columns_that_the_first_release_gave_it(text, labels):
    write("d.csv", text)
    with pytest.raises(InputError, match=r"d\.csv, line"):
        build_study(Document({"target": GROUPS}))
    target = Definition(GROUPS, Path("d.csv").read_bytes()).build(None)
    assert list(target.names) == [f"a[{label}]" for label in labels]


@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text('a1 ,;\t"#\n').map("a".__add__)), min_size=1
    ),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_reads_back_exactly(rows, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("y", "note"), *[(f"{number:.17e}", note) for number, note in rows]])
    assert read(text.getvalue(), "y").numbers("y").tolist() == [number for number, _ in rows]


@given(st.lists(st.lists(st.sampled_from(["1", "2.5", "x^", " ", ""]), min_size=1, max_size=3), min_size=1, max_size=3))
def test_the_quick_reading_agrees_with_the_careful_one_or_gives_way(rows):
    header = Header("d.csv", 1, ",", ["x", "y"])
    for ending in "", "\n", "\n\n":
        text = "\n".join(["0,0", *map(",".join, rows)]) + ending
        if quick := header._full_rows(text, 2):
            careful = header._any_rows(text, 2)
            assert [list(part) for part in (*quick[0], quick[1])] == [list(part) for part in (*careful[0], careful[1])]


def test_inline_shapes():
    given = {"n": 3, "y": (1, "2.5", True), "X": [[1, 2], [3, 4]], "g": np.array([20.0, 10.0])}
    table = Table.inline(given)
    assert table.names == list(given)
    assert [table.numbers(name).tolist() for name in "nyX"] == [3, [1, 2.5, 1], [[1, 2], [3, 4]]]
    assert table.numbers("n").shape == ()
    assert table.labels("g")[0] == ["10", "20"]
    assert table.place(2) == "data, item 3"


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1, None], "item 2, column 'y': the value is missing"),
        (np.array([1, np.nan]), "item 2, column 'y': the value is missing"),
        (np.ma.array([1, 2], mask=[0, 1]), "item 2, column 'y': the value is missing"),
        ([[1, 2], [3, np.inf]], "item 2, column 'y', entry 2: the value is infinite"),
        ([1, "two"], "item 2, column 'y': 'two' is not a number"),
        ([[1, 2], [3]], "differ in length"),
        *[(odd, "must be a number, a list") for odd in ([], {"a": 1}, [[[1]]])],
    ],
)
def test_inline_faults(column, message):
    with pytest.raises(InputError, match=message):
        Table.inline({"y": column}).numbers("y")


def test_reference_data_read_as_numpy_reads_them(reference):
    paths = sorted(reference.glob("posteriors/*/data.csv"))
    assert len(paths) >= 7
    for path in paths:
        expected = np.genfromtxt(path, delimiter=",", names=True)
        table = Table.read(path.read_bytes(), path.name, expected.dtype.names)
        for name in expected.dtype.names:
            np.testing.assert_array_equal(table.numbers(name), expected[name])
