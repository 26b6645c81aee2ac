import numpy as np
import polars as pl
import pytest

from rwmh_cli.errors import InputError
from rwmh_cli.readers import draw_csv
from rwmh_cli.readers.draws import read_draws

TWO_CHAINS = [[[1.5, 2], [3, 4]], [[5, 6], [7, 8]]]


@pytest.fixture
def read(tmp_path):
    def read_texts(*texts):
        paths = [tmp_path / f"c[{number}].csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_draws(paths)

    return read_texts


@pytest.mark.parametrize(
    "texts",
    [
        ["a,b\n1.5,2\n3,4\n", "b,a\n6,5\n8,7"],
        ["chain,a,b\n10,5,6\n9,1.5,2\n9,3,4\n10,7,8\n"],
        ["Chain,a,b\nA,1.5,2\nB,5,6\nB,7,8\nA,3,4\n"],
        ["chain,iteration,a,b,logp,accepted\n1,1,1.5,2,-1,\n2,1,5,6,-1,\n1,2,3,4,-1,true\n2,2,7,8,-1,true\n"],
        ['"","a","b",".chain",".iteration",".draw"\n"1",1.5,2,1,1,1\n"2",3,4,1,2,2\n"3",5,6,2,1,3\n"4",7,8,2,2,4\n'],
        [",chain,draw,a,b\n0,0,0,1.5,2\n1,0,1,3,4\n2,1,0,5,6\n3,1,1,7,8\n"],
        ["\ufeffMy run;;\r\n2024\r\n\r\na;b\r\n1,5;2\r\n;\r\n3;4\r\n", "Seed, 5\na\tb\n5\t6\n\n7\t8\n\n"],
        ["# a,b\n1.5,2\n3,4\n", '# "x\nlp__,a,b\n# Step size = 1, 2\n-1,5,6\n-1,7,8\n\n#  Elapsed\n'],
    ],
)
def test_layouts(read, texts):
    found = read(*texts)
    assert (found.names, found.draws.tolist(), found.notes) == (("a", "b"), TWO_CHAINS, ())


@pytest.mark.parametrize(
    ("settings", "warmup"),
    [
        ("num_warmup = 4\n#  save_warmup = 1\n#  thin = 1 (Default)\n# output\n#  save_warmup = 0 (Default)", 4),
        ("num_warmup = 10\n#  save_warmup = true\n#  thin = 3", 4),
        ("warmup=6\n# save_warmup=1\n# thin=2", 3),
        ("num_warmup = 4\n#  save_warmup = false (Default)", 0),
        ("num_warmup = 4\n#  save_warmup = 1\n# algorithm = fixed_param", 0),
    ],
)
def test_saved_warmup_is_left_out(read, settings, warmup):
    found = read(f"#  {settings}\nlp__,mu.1\n" + "0,99\n" * warmup + "# Adaptation terminated\n0,1\n0,2\n")
    assert (found.names, found.draws.tolist()) == (("mu.1",), [[[1], [2]]])
    assert [f"first {warmup} draws" in note for note in found.notes] == [True] * bool(warmup)


@pytest.mark.parametrize(
    ("texts", "draws", "note"),
    [
        (["a\n1\n2\n3\n", "a\n4\n5\n"], [[1, 2], [4, 5]], "cut to its first 2"),
        (["a,model\n1,x\n2,y\n"] * 2, [[1, 2], [1, 2]], "hold text: 'model'"),
        (["draw,a\n2,20\n1,10\n3,30\n"], [[10, 20, 30]], "in order of iteration"),
    ],
)
def test_changes_come_with_a_note(read, texts, draws, note):
    found = read(*texts)
    assert found.draws[:, :, 0].tolist() == draws
    assert [note in sentence for sentence in found.notes] == [True]


def test_non_finite_draws_are_kept(read):
    found = read("a,b\nNA,inf\n#N/A,-Inf\n,+inf\nnan,1\n")
    np.testing.assert_array_equal(found.draws[0].T, [[np.nan] * 4, [np.inf, -np.inf, np.inf, 1]])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["a,b\n1,2\n", "a,c\n1,2\n"], "different columns.*'b', 'c'"),
        (["a,b\n# note\n1,2\n3,oops\n5,6\n"], "line 4, column 'b': 'oops' is not a number"),
        (["a,b\n1,2\n#DIV/0!,4\n5,6\n"], "line 3, column 'a'"),
        (["a,b\n1,2\n3,4\na,b\n5,6\n"], "line 4, column 'a'"),
        (["a;b\n1,5;2\n3,5;1.234\n"], "line 3, column 'b'.*thousands"),
        (["a;b\n1,5;2.5\n3,5;1.5\n2,5;3\n"], "line 2, column 'b'.*one decimal mark"),
        (["a,b\n1,2\n3"], "line 3 has 1 cell"),
        (["a\n1\n\n2\n"], "line 3, column 'a': the value is missing"),
        (["chain,a\n-,kg\n1,2\n1,3\n"], "line 2, column 'a': 'kg' is not a number"),
        (["a,a\n1,2\n"], "more than one column"),
        (["chain,a\n1,2\n,3\n"], "line 3, column 'chain': the value is missing"),
        (["draw,a\n1,2\n2,3\n1,4\n"], "iteration 1 more than once"),
        ([",a\n1,2\n2,3\nmean,2.5\n"], "line 4 looks like a total"),
        (["1.5,2\n3,4\n"], "line 1 has numbers where names"),
        (["1,5;2\n3;4\n"], "line 1 has numbers where names"),
        (["NA,inf\n3,4\n"], "line 1 has numbers where names"),
        (["1\n2\nword\n3\n"], "line 1 has numbers where names"),
        (["x,1.5\ny,2\n"], "no line of names"),
        (["a b\n1 2\n"], "no line of names"),
        (["a,b\n"], "no line of names"),
        ([""], "no line of names"),
        (["chain,lp__\n1,2\n"], "only bookkeeping"),
        (["chain,a\n1,x\n"], "has text"),
        (["# save_warmup = 1\n# num_warmup = 5\na\n1\n"], "no draws after"),
        ([], "at least one"),
    ],
)
def test_faults(read, texts, message):
    with pytest.raises(InputError, match=message):
        read(*texts)


def test_paths_that_cannot_be_used(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    (tmp_path / "bad.parquet").write_text("a\n1\n")
    (tmp_path / "empty").mkdir()
    for names, message in [
        (["a.csv", "empty/../a.csv"], "same file"),
        (["b.csv"], "Cannot read"),
        (["bad.parquet"], "as Parquet"),
        (["empty"], "no Parquet parts"),
    ]:
        with pytest.raises(InputError, match=message):
            read_draws([tmp_path / name for name in names])


def test_traces_read_back_exactly_in_any_format_and_block_size(tmp_path, monkeypatch):
    draws = np.random.default_rng(1).normal(1e6, 0.01, size=(3, 50, 12))
    names = [f"x[{index}]" for index in range(1, 13)]
    frame = pl.DataFrame(draws.transpose(1, 0, 2).reshape(-1, 12), schema=names).with_columns(
        chain=np.tile([1, 2, 3], 50), iteration=np.repeat(np.arange(1, 51), 3), logp=0.0, accepted=pl.lit("a\nb")
    )
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(frame.iter_slices(60)):
        part.write_parquet(tmp_path / "parts" / f"{number}.parquet")
    monkeypatch.setattr(draw_csv, "_BLOCK_BYTES", 2000)
    for name in "t.csv", "t.parquet", "parts":
        found = read_draws([tmp_path / name])
        assert (found.names, found.draws.tolist(), found.notes) == (tuple(names), draws.tolist(), ())


def test_lines_are_counted_across_blocks(read, monkeypatch):
    monkeypatch.setattr(draw_csv, "_BLOCK_BYTES", 50)
    with pytest.raises(InputError, match="line 122, column 'b'"):
        read("a,b\r\n" + "1,2\r\n\r\n# note\r\n" * 40 + "3,x\r\n")


def test_cmdstan_reference_files(reference):
    paths = sorted(reference.glob("diagnostics/blocker.?.csv"))
    found = read_draws(paths)
    assert (found.names[:3], found.notes) == (("d", "sigmasq_delta", "mu.1"), ())
    np.testing.assert_array_equal(found.draws, [np.loadtxt(path, delimiter=",", skiprows=37)[:, 4:] for path in paths])
