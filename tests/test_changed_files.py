"""A result belongs to one run, a trace is what we wrote, and a file that someone has changed is never altered."""

import contextlib
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import REPOSITORY, contents, rwmh, write

from rwmh_cli import InputError, RunError, api, load, run, sample
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.process.notices import Notice
from rwmh_cli.store.manifest import FORMAT_VERSION

STUDY = {"dim": 2, "scales": 1, "iterations": 300, "chains": 2, "seed": 1, "figures": "none"}
TRACE = "traces/normal_1_d2.csv"
FINISHED, STOPPED = (REPOSITORY / "tests" / kind / "format_1" for kind in ("released_runs", "stopped_runs"))

TABLE_EDITS = {
    "sorted": lambda table: table.sort("chain", maintain_order=True),
    "swapped": lambda table: table.select(*table.columns[:2], table.columns[3], table.columns[2], *table.columns[4:]),
    "widened": lambda table: table.with_columns(note=pl.lit("mine")),
    "shortened": lambda table: table.slice(2),
}
TEXT_EDITS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "one digit": lambda text: re.sub(rb"(\.\d*?)3", rb"\g<1>4", text, count=1),
    "appended": lambda text: text + b"1,2,3,4,5,6\n",
}
EDITS = [(edit, "csv") for edit in TABLE_EDITS | TEXT_EDITS] + [(edit, "parquet") for edit in TABLE_EDITS]

pytestmark = pytest.mark.filterwarnings("ignore:The packages or the processor")


def edit(path, how):
    """Gives the bytes as edited."""
    path = next(Path(path).glob("*.parquet")) if Path(path).is_dir() else Path(path)
    if how in TEXT_EDITS:
        path.write_bytes(TEXT_EDITS[how](path.read_bytes()))
    elif path.suffix == ".parquet":
        TABLE_EDITS[how](pl.read_parquet(path.read_bytes())).write_parquet(path)
    else:
        TABLE_EDITS[how](pl.read_csv(path.read_bytes(), infer_schema=False).cast({"chain": int})).write_csv(path)
    return path.read_bytes()


def kept(folder):
    return contents(Path(folder, "earlier"), results_only=False).values()


def stop_after(pieces, study, folder, monkeypatch):
    advance, left = GroupRun.advance, iter(range(pieces))

    def advance_or_stop(self):
        advance(self)
        if next(left, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(GroupRun, "advance", advance_or_stop)
        run(study, folder)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_each_result_of_runs_into_one_folder_has_its_own_draws(kind):
    def study(loc):
        return STUDY | {"target": {"name": "normal", "loc": loc}, "traces": kind}

    results = [run(study(loc), "out") for loc in (0, 100, 200)]
    assert [round(result.cells[0].draws.mean(), -1) for result in results] == [0, 100, 200]
    opened = load("out")
    run(study(300), "out", overwrite=True)
    with pytest.raises(InputError, match="A later run has replaced"):
        _ = opened.cells[0].draws
    with pytest.raises(RunError, match="Another run has taken over"):
        api.write_figures(results[0], ["png"], progress=False)


def test_a_result_keeps_its_draws_when_its_run_is_extended():
    first = run(STUDY, "out")
    run(STUDY | {"iterations": 600}, "out", resume=True)
    np.testing.assert_array_equal(first.cells[0].draws, sample(**STUDY).cells[0].draws)


@pytest.mark.parametrize(("how", "kind"), [case for case in EDITS if case[0] != "appended"])
def test_a_changed_trace_is_never_read(how, kind):
    result = run(STUDY | {"traces": kind}, "out")
    result.cells[0].opening()
    edit(Path("out", result.summary["trace"][0]), how)
    for attempt in (lambda: result.cells[0].draws, load("out").figures, lambda: api.write_report(Path("out"))):
        with pytest.raises(InputError, match=f"normal_1_d2.{kind} was changed"):
            attempt()


@pytest.mark.parametrize("moment", ["finished", "stopped", "killed"])
@pytest.mark.parametrize(("how", "kind"), EDITS)
def test_a_resume_keeps_a_changed_trace_and_gives_the_right_numbers(how, kind, moment, monkeypatch, small_pieces):
    study = STUDY | {"traces": kind, "iterations": 600, "warmup": 0}
    run(study, "whole")
    if moment == "finished":
        run(study | {"iterations": 400}, "out")
    else:
        stop_after(2, study, "out", monkeypatch)
    if moment == "killed":
        manifest = json.loads(Path("out/run.json").read_text())
        write("out/run.json", json.dumps(manifest | {"status": "running", "checksums": {}}))
    edited = edit(next(Path("out/traces").iterdir()), how)
    with pytest.warns(Notice, match="was changed.*kept in"):
        run(study, "out", resume=True)
    assert contents("out") == contents("whole") and edited in kept("out")


def test_only_the_group_of_a_changed_trace_is_sampled_again():
    study = STUDY | {"dim": [2, 3]}
    run(study, "out")
    edit(f"out/{TRACE}", "crlf")
    with pytest.warns(Notice):
        run(study, "out", resume=True)
    assert set(contents("out/earlier/1", results_only=False)) == {TRACE, "checkpoint/normal_d2.npz"}


def test_a_spreadsheets_copy_of_an_unfinished_trace_is_kept_and_costs_no_work(monkeypatch, small_pieces):
    run(STUDY, "whole")
    stop_after(1, STUDY, "out", monkeypatch)
    write(f"out/{TRACE}", "mine")
    with pytest.warns(Notice, match="did not write it"):
        run(STUDY, "out", resume=True)
    assert contents("out") == contents("whole") and list(kept("out")) == [b"mine"]


@pytest.mark.parametrize("how", ["crlf", "one digit"])
def test_a_trace_that_is_changed_during_the_run_stops_it(how, monkeypatch, small_pieces):
    advance, edited = GroupRun.advance, []

    def advance_and_edit(self):
        advance(self)
        if self.state.draws and not edited:
            edited.append(edit(f"out/{TRACE}.part", how))

    monkeypatch.setattr(GroupRun, "advance", advance_and_edit)
    with pytest.raises(RunError, match="changed while the run was writing"):
        run(STUDY, "out")
    with pytest.warns(Notice):
        run(STUDY, "out", resume=True)
    assert any(content.startswith(edited[0]) for content in kept("out"))


def test_the_cure_that_the_command_prints_works():
    run(STUDY, "my out")
    whole, edited = contents("my out"), edit(f"my out/{TRACE}", "crlf")
    cure = rwmh("plot", "my out", code=2).stderr.rpartition(": rwmh ")[2]
    said = rwmh(*shlex.split(cure.replace("\\", "/")), "--quiet").stderr
    assert said.startswith("Warning: ") and "was changed" in said and len(said.splitlines()) == 1
    assert contents("my out") == whole and edited in kept("my out")


@pytest.mark.parametrize("name", ["summary.csv", "estimates.csv", "proposal.json", "preview.parquet"])
def test_a_changed_table_is_not_opened_and_a_resume_keeps_it(name):
    study = STUDY | {"scales": "auto", "traces": "none" if "preview" in name else "csv"}
    run(study, "out")
    whole = contents("out")
    write(f"out/{name}", edited := whole[name] + b"\n")
    with pytest.raises(InputError, match=f"{name} was changed"):
        load("out")
    with pytest.warns(Notice, match=name):
        run("out/config.yaml", "out", resume=True)
    assert contents("out") == whole and list(kept("out")) == [edited]


def test_changed_data_does_not_relabel_a_run():
    write("d.csv", "g,y\na,1\nb,5\n")
    target = {"data": "d.csv", "parameters": {"m": {"by": "g"}}, "model": "y ~ normal(m[g], 1)"}
    run(STUDY | {"target": target}, "out")
    write("out/inputs/d.csv", "g,y\nz,1\nb,5\n")
    with pytest.raises(InputError, match=r"d\.csv is missing, or was changed"):
        load("out")


@pytest.mark.parametrize("flags", [{}, {"overwrite": True}, {"resume": True}], ids=str)
def test_running_again_keeps_every_changed_file(flags):
    run(STUDY, "out")
    whole = contents("out")
    edited = [write(f"out/{name}", content + b"# mine\n").read_bytes() for name, content in whole.items()]
    with pytest.warns(Notice):
        run(STUDY, "out", **flags)
    assert contents("out") == whole and set(edited) <= set(kept("out"))


def test_a_retouched_figure_is_kept_when_it_is_drawn_again(monkeypatch):
    run(STUDY, "out")
    for drawn in (b"first", b"second"):
        monkeypatch.setattr("rwmh_cli.figures.render_figures", lambda *_, drawn=drawn: ({"chains.svg": drawn}, []))
        api.write_figures(load("out"), ["svg"], progress=False)
    write("out/chains.svg", "retouched")
    with pytest.warns(Notice, match="chains.svg"):
        api.write_figures(load("out"), ["svg"], progress=False)
    assert contents("out")["chains.svg"] == b"second" and list(kept("out")) == [b"retouched"]


def test_comments_added_to_a_runs_own_config_are_kept():
    run(STUDY, "out")
    edited = write("out/config.yaml", contents("out")["config.yaml"].replace(b"seed: 1", b"seed: 2 # why")).read_bytes()
    run("out/config.yaml", "out")
    assert edited in kept("out")


@pytest.mark.parametrize("damage", [b"", b"PK\x03\x04", None])
def test_a_checkpoint_that_cannot_be_read_is_reported_and_what_was_there_is_kept(damage):
    run(STUDY, "out")
    before, path = contents("out"), Path("out/checkpoint/normal_d2.npz")
    whole = path.read_bytes()
    path.write_bytes(damage := whole[:300] + b"\xff" + whole[301:] if damage is None else damage)
    with pytest.warns(Notice, match="normal_d2.npz cannot be read"):
        run(STUDY, "out", resume=True)
    assert contents("out") == before and set(kept("out")) == {damage, before[TRACE]}


@pytest.mark.filterwarnings("error::rwmh_cli.process.notices.Notice")
def test_a_copy_of_a_folder_is_as_good_as_the_original():
    run(STUDY, "out")
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    np.testing.assert_array_equal(load("copy").cells[0].draws, load("out").cells[0].draws)
    run(STUDY | {"iterations": 400}, "copy", resume=True)


def test_a_manifest_with_a_key_lost_or_spoilt_gives_one_message_or_the_same_run():
    summary = run(STUDY, "out").summary
    whole = json.loads(Path("out/run.json").read_text())
    for key in whole:
        write("out/run.json", json.dumps(whole | {key: [[None]]}))
        with pytest.raises(InputError, match=r"run\.json is .*damaged"):
            run(STUDY, "out")
        write("out/run.json", json.dumps({name: value for name, value in whole.items() if name != key}))
        if key in ("checksums", "thins", "origins"):  # which format 1 does not have
            assert load("out").summary.equals(summary)
        else:
            with pytest.raises(InputError, match=r"run\.json is .*damaged"):
                load("out")


def format_of(folder):
    return json.loads(Path(folder, "run.json").read_text())["format"]


@pytest.mark.parametrize(
    "folder", sorted(STOPPED.parent.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_a_stopped_run_of_any_format_goes_on(folder):
    shutil.copytree(folder, "old")
    in_warm_up = folder == STOPPED / "warm_up"
    with pytest.warns(Notice, match="saved in warm-up") if in_warm_up else contextlib.nullcontext():
        resumed = run("old/config.yaml", "old", resume=True)
    fresh = run("old/config.yaml", "fresh")
    np.testing.assert_allclose(load("old").cells[-1].draws, fresh.cells[-1].draws, atol=1e-9)
    assert resumed.summary["acceptance"].equals(fresh.summary["acceptance"])
    assert format_of("old") == FORMAT_VERSION and Path("old/earlier").exists() == in_warm_up


def test_a_folder_is_of_format_1_until_it_is_extended():
    shutil.copytree(FINISHED / "model", "old")
    draws = load("old").cells[0].draws
    api.write_report(Path("old"))
    assert format_of("old") == 1
    config = write("old/longer.yaml", Path("old/config.yaml").read_text().replace("iterations: 40", "iterations: 90"))
    with pytest.warns(Notice, match="summary.csv"):
        run(config, "old", resume=True)
    np.testing.assert_array_equal(load("old").cells[0].draws[:, :40], draws)
    assert format_of("old") == FORMAT_VERSION and not Path("old/earlier/1/traces").exists()


@pytest.mark.parametrize(("how", "kind"), [case for case in EDITS if case[0] != "one digit"])
def test_a_changed_trace_of_format_1_is_neither_misread_nor_cut(how, kind):
    shutil.copytree(FINISHED / {"csv": "model", "parquet": "parquet"}[kind], "old")
    edited = edit(Path("old", load("old").summary["trace"][0]), how)
    with pytest.raises(InputError, match="was changed"):
        _ = load("old").cells[0].draws
    with pytest.warns(Notice):
        run("old/config.yaml", "old", resume=True)
    assert edited in kept("old") and load("old").cells[0].draws is not None


def test_a_stopped_trace_of_format_1_whose_numbers_were_rounded_is_not_cut():
    shutil.copytree(STOPPED / "csv", "old")
    path = Path("old/traces/normal_1_d1.csv.part")
    path.write_bytes(edited := re.sub(rb"(\.\d{14})\d+", rb"\1", path.read_bytes()))
    with pytest.warns(Notice, match="was changed"):
        run("old/config.yaml", "old", resume=True)
    assert edited in kept("old")


def test_a_sorted_summary_of_format_1_is_refused():
    shutil.copytree(FINISHED / "grid", "old")
    pl.read_csv("old/summary.csv").reverse().write_csv("old/summary.csv")
    with pytest.raises(InputError, match="was changed"):
        load("old")
