"""A real Dask scheduler and workers, on loopback, each in a folder of its own."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager


@contextmanager
def dask_process(folder, *words):
    folder.mkdir()
    command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def real_cluster(folder, workers=2):
    """The scheduler's address, and the processes: the scheduler's, and then the workers'."""
    from distributed import Client

    file = folder / "scheduler.json"
    with ExitStack() as stack:
        options = ("scheduler", "--port", "0", "--scheduler-file", file)
        processes = [stack.enter_context(dask_process(folder / "scheduler", *options))]
        options = ("worker", "--scheduler-file", file, "--nthreads", "1", "--no-nanny")
        processes += [stack.enter_context(dask_process(folder / f"worker{k}", *options)) for k in range(workers)]
        with Client(scheduler_file=str(file), timeout=60) as client:
            client.wait_for_workers(workers, timeout=60)
        yield json.loads(file.read_text())["address"], processes
