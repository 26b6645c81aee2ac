from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from support import FAULTS, rwmh

from rwmh_cli.analysis.interleaving import interleaving_lag
from rwmh_cli.analysis.surplus import departs
from rwmh_cli.errors import InputError
from rwmh_cli.readers import draw_csv
from rwmh_cli.readers.draws import read_draws
from rwmh_cli.results.diagnose import outside_cell, tabulate_outside
from rwmh_cli.results.outside_patterns import with_patterns_noted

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
        ["a,b\n1.5,2\n3,4\n", "B,A,LOGP\n6,5,0\n8,7,0\n"],
        ["a  b\n  1.5   2\n3 \t4\n", '"a" "b"\n"1" 5 6\n"2" 7 8\n'],
        ["a\tb\t\n1.5\t2\t\n3\t4\t\n", "#" * 9 + "\n# remark" * 300 + "\na,b,\n5,6\n7,8\n"],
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
        (["a,b\n1,2\n3"], "line 3 has 1 field"),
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
        (["1 2\n3 4\n"], "line 1 has numbers where names"),
        (["# Made by my sampler\n1,2\n3,4\n"], "line 2 has numbers where names"),
        (["a;b\n1,234;2\n"], "line 2, column 'a'.*'--decimal comma' or '--decimal point'"),
        (["a,b\n1,2\n3,.\n5,6\n"], "line 3, column 'b': the value is missing"),
        ([",,a\nchain,draw,\n0,0,1.5\n"], "have no name"),
        ([",a,b\n,x,y\n0,1.5,2\n"], "line 2, column 'b'.*one line of names"),
        (["# method = variational\nlp__,mu\n0,1\n"], "not a chain"),
        (["lp__,log_p__,log_g__,mu\n0,0,0,1\n"], "not a chain"),
        (["lp__,.log_weight,mu\n0,-1,1\n"], "'.log_weight'.*weighted draws"),
        (["Weights,mu\n0.1,1\n0.9,2\n"], "'Weights'.*weighted draws"),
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


def judged(path, **options):
    """What was read, and its verdict."""
    found = with_patterns_noted(read_draws([Path(path)], **options))
    tables = tabulate_outside(outside_cell(found.names, found.draws), found.notes, found.faults)
    return found, tables.summary["verdict"][0]


def saved(**columns):
    """4,000 independent draws of x, with these columns."""
    pl.DataFrame({**columns, "x": np.random.default_rng(1).normal(size=4000)}).write_csv("draws.csv")
    return "draws.csv"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("weights_cobaya.csv", "column 'weight': these look like weights"),
        ("pandas_multiindex_header.csv", "line 3.*one line of names"),
        ("ggmcmc_long.csv", "column 'Parameter': the file is in long form"),
        ("CODAchain1.txt", "line 1 has numbers where names should be.*CODA"),
    ],
)
def test_other_layouts_are_refused_with_their_cause(name, message):
    with pytest.raises(InputError, match=message):
        read_draws([FAULTS / name])


@pytest.mark.parametrize(
    ("name", "names", "options"),
    [
        ("space_separated_savetxt.txt", ("m", "b"), {}),
        ("beast_201_comment_lines.log", ("posterior", "rate"), {"skiprows": 202}),
        ("r_write_table.tsv", ("a", "b"), {"skiprows": 1, "usecols": (1, 2)}),
    ],
)
def test_other_programs_tables_are_read_as_numpy_reads_them(name, names, options):
    found = read_draws([FAULTS / name])
    assert (found.names, found.notes) == (names, ())
    np.testing.assert_array_equal(found.draws, [np.loadtxt(FAULTS / name, **options)])


@pytest.mark.parametrize(
    ("name", "shape", "left_out"),
    [("arviz_to_dataframe.csv", (2, 300, 3), "step_size"), ("beast_sample_counter.log", (1, 400, 2), "'Sample'")],
)
def test_bookkeeping_is_named_and_not_judged(name, shape, left_out):
    found, verdict = judged(FAULTS / name)
    assert (found.draws.shape, verdict) == (shape, "ok")
    assert [left_out in note for note in found.notes] == [True]


def test_a_last_line_that_was_cut_short_is_left_out(read):
    found = read_draws([FAULTS / "truncated_last_number.csv"])
    assert found.draws[0, :, 1].std(ddof=1) == pytest.approx(0.97, abs=0.005)
    assert ["line 402" in note for note in found.notes] == [True]
    whole = read((FAULTS / "truncated_last_number.csv").read_text() + "00.5")
    assert (whole.draws[0, -1].tolist(), whole.notes) == ([0.3, 1200.5], ())


def test_divergences_are_counted_and_bar_ok(read):
    count = pl.read_csv(FAULTS / "cmdstan_divergent.csv")["divergent__"].sum()
    found, verdict = judged(FAULTS / "cmdstan_divergent.csv")
    assert verdict != "ok" and f"{count} of 400 transitions diverged" in found.faults[0]
    assert "1 of 4,000" in judged(saved(diverging=np.arange(4000) == 7))[0].faults[0]
    assert read("# save_warmup = 1\n# num_warmup = 1\ndivergent__,a\n1,5\n0,6\n").faults == ()


def test_walkers_are_chains():
    table = pl.read_csv(FAULTS / "emcee_walker_step.csv")
    table.rename({"walker": "w"}).write_csv("renamed.csv")
    for path in FAULTS / "emcee_walker_step.csv", Path("renamed.csv"):
        np.testing.assert_array_equal(read_draws([path]).draws[..., 0], table["x"].to_numpy().reshape(100, 8).T)


def test_interleaved_rows_bar_ok():
    found, verdict = judged(FAULTS / "emcee_flat_interleaved.csv")
    assert verdict != "ok" and "look interleaved" in found.faults[0]


@pytest.mark.parametrize("correlation", [-0.9, -0.5, 0, 0.5, 0.99])
def test_one_chain_never_looks_interleaved_and_several_do(correlation):
    chains = lfilter([1], [1, -correlation], np.random.default_rng(1).standard_t(1.5, size=(2000, 20)), axis=0)
    assert interleaving_lag(chains) is None
    if correlation > 0:
        assert [interleaving_lag(chains[:, :count].reshape(-1, 1)) for count in (2, 7)] == [2, 7]


def test_counters_and_step_sizes_are_told_by_their_values():
    halves = np.repeat([1, 2], 2000)
    found, verdict = judged(saved(chain=halves, t=np.arange(4000) * 50, stepsize=halves / 10))
    assert (found.names, verdict) == (("x",), "ok")
    assert [note.rpartition(" ")[2] for note in found.notes] == ["'t'.", "'stepsize'."]


@pytest.mark.parametrize("name", ["weight", "step", "state", "draw", "walker", "step_size", "h"])
def test_a_parameter_with_a_bookkeeping_name_is_still_judged(name):
    drifting = 70 + np.random.default_rng(2).normal(size=4000).cumsum() / 20
    found, verdict = judged(saved(**{name: drifting}))
    assert found.names == (name, "x") and verdict != "ok"


@pytest.mark.parametrize("name", ["weight", "step", "state", "h"])
def test_a_frozen_parameter_is_still_judged(name):
    halves = np.repeat([1, 2], 2000)
    found, verdict = judged(saved(chain=halves, **{name: halves + 10}))
    assert found.names == (name, "x") and verdict != "ok"
    assert "--ignore" in found.notes[0]


@pytest.mark.parametrize(
    ("stretch", "change"),
    [
        (slice(1000, None), lambda x: x + 8),
        (slice(-12, None), lambda x: x - 8),
        (slice(1500, 1600), lambda x: x + 8),
        (slice(1000, None), lambda x: x * 3),
        (slice(0), lambda x: x),
    ],
)
def test_draws_that_are_cut_off_still_count_as_evidence(stretch, change):
    short, long = np.split(np.random.default_rng(1).normal(size=4000), [1000])
    long[stretch] = change(long[stretch])
    pl.DataFrame({"chain": [1] * 1000 + [2] * 3000, "a": np.append(short, long)}).write_csv("draws.csv")
    found, verdict = judged("draws.csv")
    if long[stretch].size:
        assert verdict == "not converged" and "'a' that were cut from the longer chains" in found.faults[0]
    else:
        assert (verdict, found.faults) == ("ok", ())


@pytest.mark.parametrize("correlation", [-0.5, 0, 0.9, 0.99])
def test_more_of_the_same_chain_contradicts_nothing(correlation):
    noise = np.random.default_rng(1).standard_t(3, size=(25, 4, 8000))
    for chains in lfilter([1], [1, -correlation], noise):
        for values in chains, 1.0 * (chains > np.quantile(chains, 0.9)):
            assert not departs(values[:, :2000], [values[1, 2000:2003], values[2, 2000:]])


@pytest.mark.parametrize("gap", ["NA", "", "-inf"])
def test_a_gap_in_the_draws_is_named_and_bars_ok(gap, read):
    column = np.random.default_rng(2).normal(size=4000).astype(str)
    column[7] = gap
    found, verdict = judged(saved(b=column))
    assert verdict == "not converged" and "line 9, column 'b': the draw is missing or infinite" in found.faults[0]
    assert "c[1].csv, line 3, column 'b'" in read("a,b\n1,2\n", f"a,b\n1,2\n3,{gap}\n").faults[0]


def test_a_column_that_is_nan_throughout_is_only_a_note():
    found, verdict = judged(saved(unset=np.full(4000, np.nan)))
    assert (found.names, verdict) == (("x",), "ok")
    assert found.notes == ("Left out columns that are NaN throughout: 'unset'.",)


def test_a_clock_is_left_out_if_it_rises_in_every_chain():
    halves, ticks = np.repeat([1, 2], 2000), np.random.default_rng(2).exponential(size=2000).cumsum()
    found, verdict = judged(saved(chain=halves, t=np.tile(ticks, 2), seconds=np.tile(ticks // 10, 2)))
    assert (found.names, verdict) == (("x",), "ok") and "clock does: 't', 'seconds'" in found.notes[0]
    found, verdict = judged(saved(chain=halves, t=np.append(ticks, -ticks), u=np.tile(ticks // 10 + 0.5, 2)))
    assert found.names == ("t", "u", "x") and verdict != "ok"


@pytest.mark.parametrize(
    "names", [("lp", "n_steps", "is_accept", "acceptance_rate", "hamiltonian_energy"), ("num_steps", "accept_prob")]
)
def test_statistics_are_left_out_only_beside_a_step_size(names):
    rng = np.random.default_rng(2)
    statistics = {name: rng.random(4000) for name in names}
    for step_size in np.full(4000, 0.5), rng.random(4000):
        assert judged(saved(**statistics, step_size=step_size))[0].names == ("x",)
    assert judged(saved(**statistics))[0].names == (*names, "x")


def test_flags_settle_what_the_file_cannot():
    path = saved(run=np.repeat([1, 2], 2000), **{"S[1,2]": np.linspace(1, 0, 4000), "*": np.linspace(1, 0, 4000)})
    with pytest.raises(InputError, match=r"column 'run'.*--chain COLUMN"):
        judged(path)
    for options in {"chain": "rum"}, {"ignored": ["rum"]}:
        with pytest.raises(InputError, match="no column 'rum'"):
            judged(path, **options)
    assert judged(path, chain="run")[0].names == ("S[1,2]", "*", "x")
    pl.read_csv(path).write_csv(path, separator=";", decimal_comma=True)
    rwmh("diagnose", path, "--chain", "run", "--ignore", "S[1,2],*", "--decimal", "comma", "--out", "out")
    assert pl.read_csv("out/summary.csv").select("dim", "chains", "verdict").row(0) == (1, 2, "ok")
