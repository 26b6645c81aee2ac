import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwmh_cli.errors import InputError
from rwmh_cli.readers.data import Table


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
        ("x;y\n1,500;2\n-3;4000\n", 3),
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
        ("x,y\n1\nx,y\n3,4\n", "line 2 has 1 cell"),
        ("x,y,z\n1,2,3\n4,5\n", "line 3 has 2 cells, but the header on line 1 has 3"),
        ("x,y\n1,2\n3,4,5\n6\n", "line 3 has 3 cells"),
        ("x,y,note\n1,2,a\n3,4,5,\n", "line 3 has 4 cells"),
        ("x,y,note\n3,4,5,\n1,2,a\n", "line 2 has 4 cells"),
        ('x,y,z\n"a,b",2\n1,2,3\n', "line 2 has 2 cells"),
        ("y\n1,5\n2,5\n", "line 2 has 2 cells.*decimal comma"),
        ("x,y,y\n1,2,3\n", "line 1: more than one column is named 'y'"),
        ('x,y\n1,"1,234"\n', "line 2, column 'y': '1,234' could have decimals or a thousands"),
        ('x,y\n1,"1,5"\n', "line 2, column 'y'.*semicolons or tabs"),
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
        ("x,y\n1,2\nSource: a book\n", "line 3 has 1 cell.*note"),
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


@pytest.mark.parametrize("wanted", [["score", "mom_qi"], ["scor"], ["Score"], ["other"], []])
def test_a_misspelt_name_still_finds_the_header(wanted):
    assert read("Children, 2007\n\nscore;mom_iq\n1;2,5\n3;4\nragged\n", wanted).names == ["score", "mom_iq"]


def test_truth_values_are_ones_and_zeros():
    assert read("y\nTRUE\nfalse\nTrue\n", "y").numbers("y").tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("cells", "labels", "codes"),
    [
        (["10", "9", "10.0", "-0.5", "0", "-0"], ["-0.5", "0", "9", "10"], [3, 2, 3, 0, 1, 1]),
        (["Tokyo", " Oslo", "None", "Tokyo"], ["None", "Oslo", "Tokyo"], [2, 1, 0, 2]),
        (["\u00e9", "e\u0301", "Aa", "AA"], ["AA", "Aa", "\u00e9"], [2, 2, 1, 0]),
        (["10", "9", "b"], ["10", "9", "b"], [0, 1, 2]),
        (["total", "part", "total"], ["part", "total"], [1, 0, 1]),
        (["9007199254740993", "9007199254740992"], ["9007199254740992", "9007199254740993"], [1, 0]),
    ],
)
def test_labels(cells, labels, codes):
    for table in read("\n".join(["g", *cells]), "g"), Table.inline({"g": cells}):
        found = table.labels("g")
        assert (found[0], found[1].tolist(), found[1].dtype) == (labels, codes, np.int64)


def test_a_missing_label_is_an_error():
    with pytest.raises(InputError, match="line 3, column 'x': the value is missing"):
        read("x,y\na,1\nNA,2\n").labels("x")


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
    assert len(paths) == 7
    for path in paths:
        expected = np.genfromtxt(path, delimiter=",", names=True)
        table = Table.read(path.read_bytes(), path.name, expected.dtype.names)
        for name in expected.dtype.names:
            np.testing.assert_array_equal(table.numbers(name), expected[name])
