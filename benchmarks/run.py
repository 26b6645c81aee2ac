"""Runs the benchmarks and prints their tables as Markdown. `make bench` installs what they need."""

import argparse
import importlib.util
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

PARTS = ("sampler", "commands", "models", "long_runs")


def load_peers(path):
    spec = importlib.util.spec_from_file_location("peers", path)
    sys.modules["peers"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the baselines' file; plain_script.py is looked for beside it")
    parser.add_argument("--reference", type=Path, help="the reference results; by default, the folder beside the peers")
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    beside = options.peers and options.peers.resolve().parent
    reference = options.reference or (beside and beside / "reference")
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))  # the reference models and a real cluster

    import commands
    import long_runs
    import models
    import sampler

    from rwmh_cli.compiler.jit import processor

    packages = ["rwmh", "numpy", "numba", "polars", "matplotlib", "arviz-stats"] + ["jax", "blackjax"] * bool(beside)
    packages += ["pymc", "emcee"] * bool(reference)
    print(f"{processor()[0]}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "sampler": lambda: sampler.main(options.peers and load_peers(options.peers)),
            "commands": lambda: commands.main(Path(scratch), beside and beside / "plain_script.py"),
            "models": lambda: reference and models.main(Path(scratch), reference.resolve()),
            "long_runs": lambda: long_runs.main(Path(scratch)),
        }
        for name in options.only or PARTS:
            parts[name]()


if __name__ == "__main__":
    main()
