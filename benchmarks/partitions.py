"""100 million rows × 10 features of Parquet, on two local workers of 2 GB each.

It writes about 5 GB to a temporary directory. Pass another number of million rows to change that.
"""

import argparse
import os
import tempfile
import threading
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from timing import format_duration, measure_min_seconds, print_header, print_row

import xi_widgets as xw


def write_partition(path, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1_000_000, 10), dtype=np.float32)
    score = X[:, :4] @ [1, 0.5, 0.25, 0.1] + rng.logistic(size=len(X))
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.digitize(score, [-2, -0.5, 0.5, 2]))
    # An interrupted run must leave no partial file for the next one to reuse.
    table.to_parquet(path.with_suffix(".tmp"), use_dictionary=["y"])
    path.with_suffix(".tmp").rename(path)


def time_call(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def read_partitions(table):
    """Through `delayed`, so that Dask cannot answer from the files' metadata."""
    return dask.compute(*map(dask.delayed(len), table.to_delayed()))


def warm_up(path):
    """Import the libraries that a process loads on its first call."""
    table = dd.read_parquet(path).head(10_000, compute=False)
    with dask.config.set(scheduler="synchronous"):
        xw.explain(table, "y").scores()


def check_recovery(client, table, expected_scores, kill_seconds):
    worker_pid = next(iter(client.run(os.getpid).values()))
    threading.Timer(kill_seconds, os.kill, (worker_pid, 9)).start()
    scores, seconds = time_call(lambda: xw.explain(table, "y").scores())
    assert worker_pid not in client.run(os.getpid).values()
    pd.testing.assert_frame_equal(scores, expected_scores, check_exact=True)
    print(f"\nWith one worker killed midway: the same scores, in {format_duration(seconds)}")


def main(millions, data_directory, skip_recovery):
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="2GB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        directory = Path(data_directory or temporary_directory).resolve()
        directory.mkdir(parents=True, exist_ok=True)
        paths = [directory / f"{seed:03}.parquet" for seed in range(millions)]
        seeds = [seed for seed, path in enumerate(paths) if not path.exists()]
        client.gather([client.submit(write_partition, paths[seed], seed) for seed in seeds])
        table = dd.read_parquet(paths)
        client.run(warm_up, paths[0])
        warm_up(paths[0])
        read_seconds = measure_min_seconds(lambda: read_partitions(table), 2)
        scores, explain_seconds = time_call(lambda: xw.explain(table, "y").scores())
        print_header()
        print_row(
            f"{millions} million × 10 of Parquet",
            explain_seconds,
            "only reading it once",
            read_seconds,
            "≥ 0.25×",
        )
        if not skip_recovery:
            check_recovery(client, table, scores, 0.6 * explain_seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="?", type=int, default=100)
    parser.add_argument("--data-directory", help="keep the Parquet files here, for later runs")
    parser.add_argument("--skip-recovery", action="store_true", help="do not kill a worker")
    main(**vars(parser.parse_args()))
