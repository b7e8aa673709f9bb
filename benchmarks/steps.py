"""Times single steps beside comparable tools: a contingency table, a cross product, aligning rows, and start-up."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import measure, peers
from benchmarks.settings import Settings, print_comparison
from benchmarks.workloads import Workload
from colonnade import Rank
from coordinator.api.jobs import Check
from optimizer.information.estimators import mutual_information
from protocol.aggregates import pairs, products
from protocol.crypto.keys import Key

_ROWS, _IDS = 10_000, 10_000_000
_BARE_RAY = """
from colonnade.engines.quiet_ray import quiet_settings
with quiet_settings() as (home, starting):
    import ray
    with starting():
        ray.init(address="local", include_dashboard=False, num_cpus=4, object_store_memory=320 << 20, _temp_dir=home)
    actor = ray.remote(type("Empty", (), {"greet": lambda self: None}))
    ray.get([actor.remote().greet.remote() for _ in range(4)])
    ray.shutdown()
"""


def targets(settings: Settings) -> None:
    print_comparison(_steps(settings))


def _steps(settings: Settings) -> Iterator[tuple[str, float, str, float]]:
    random, repeats = np.random.default_rng(settings.seed), settings.repeats
    codes, columns = random.integers(16, size=(2, _ROWS), dtype=np.uint8), random.normal(size=(2, 20, _ROWS))
    table, product = peers.mpyc(_ROWS)
    yield "One 16 × 16 table of 10,000 rows", measure.seconds(lambda: _table(codes), 99), "MPyC", table
    yield "One 20 × 20 cross product of 10,000 rows", measure.seconds(lambda: _product(columns), 99), "MPyC", product

    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{site}.parquet") for site in "ab"]
        for file in files:
            numbers = random.permutation(_IDS + _IDS // 10)[:_IDS] + 10**9
            ids = pc.binary_join_element_wise("C-", pa.array(numbers).cast(pa.string()), "")
            pq.write_table(pa.table({"id": ids, "y": numbers % 2, "x": numbers % 3}), file)
        theirs = measure.seconds(lambda: pd.merge(*map(pd.read_parquet, files), on="id"), repeats)
        ours = measure.simulated(files, Check(label="y"), "ray", repeats).seconds
        yield "Align 10 million text IDs at each of two sites, on Ray", ours, "pandas", theirs

    files, job = Workload(300, 8).files(settings.cache, settings.seed), Rank(label="y")
    bare = measure.program([sys.executable, "-c", _BARE_RAY], 2 * repeats + 1)
    yield "A tiny command on Ray", measure.command(job, files, 2 * repeats + 1), "bare Ray", bare
    imports = measure.program([sys.executable, "-c", "import pandas, numba"], 2 * repeats + 1)
    yield (
        "A tiny command inline",
        measure.command(job, files, 2 * repeats + 1, "--engine=inline"),
        "importing pandas and Numba",
        imports,
    )


def _table(codes: np.ndarray) -> object:
    """Compute one contingency table: both sites' work and the coordinator's, without a transport."""
    key, one = Key.fresh(), np.zeros(1, np.intp)
    sent = [pairs.encode(key, side, codes, one + side, one, 16, [_ROWS]).tobytes() for side in (0, 1)]
    return mutual_information(*(pairs.decode(each, 1, _ROWS) for each in sent), corrected=False)


def _product(columns: np.ndarray) -> object:
    key, layout = Key.fresh(), products.Layout(_ROWS, (20, 20))
    sites = [products.Encoder(key, layout, k, own, np.empty(own.size, np.uint64)) for k, own in enumerate(columns)]
    decoder = products.Decoder(layout)
    for chunk, rows in enumerate(layout.chunks):
        decoder.add(rows, [site.uploads[chunk].tobytes() for site in sites])
    return decoder.finish([site.products() for site in sites])
