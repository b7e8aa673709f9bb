"""Runs jobs on a Ray cluster of two nodes, on loopback. It is a program, since the cluster outlasts `ray.shutdown`."""

import os
import sys
from pathlib import Path

import psutil

from colonnade import Rank, Run, Simulation
from colonnade.engines.quiet_ray import quiet_settings
from tests.support.cases import deal, mixed_table, submit
from tests.support.federation import Federation, eventually


def workers_of(node):
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    return [each for each in raylet.children(recursive=True) if each.name().startswith("ray::Worker")]


def check(cluster, other):
    def workers_on_each_node():
        return [len(workers_of(node)) for node in (cluster.head_node, other)]

    files = deal(mixed_table(0, rows=3000, label="classes"), 2)
    with Federation("parties", files) as federation:
        federation.write_policy("s0", workers=2, cluster=cluster.address)
        with federation.start_all().analyst() as analyst:
            assert analyst.rank(label="y") == submit(files, Rank(label="y"))
        assert workers_on_each_node() == [1, 1]
    eventually(lambda: workers_on_each_node() == [0, 0])

    mishaps = {}
    with Simulation(files, progress=lambda *step: mishaps.pop(step[:2], tuple)()) as sites:
        for job in (Run(label="y", top=5), Rank(label="y", criterion="cmim")):
            assert sites.submit(job) == submit(files, job)
        assert workers_on_each_node() == [2, 2]
        mishaps["Ranking", 3] = workers_of(other)[0].kill
        mishaps["Ranking", 7] = lambda: cluster.remove_node(other, allow_graceful=False)
        job = Rank(label="y", criterion="jmi")
        assert sites.submit(job) == submit(files, job)
        assert not mishaps


def main():
    os.chdir(sys.argv[1])
    with quiet_settings() as (home, starting):
        # The cluster leaves its address under this folder, where no other Ray should find it.
        os.environ["RAY_TMPDIR"] = home
        Path(home, "ray").mkdir()
        import ray
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 100 << 20, "include_dashboard": False}
        notice = {
            "health_check_initial_delay_ms": 0,
            "health_check_period_ms": 500,
            "health_check_failure_threshold": 4,
        }
        with starting():
            cluster = Cluster(initialize_head=True, head_node_args=node | {"temp_dir": home, "_system_config": notice})
            other = cluster.add_node(**node)
            ray.init(address=cluster.address, log_to_driver=False)
        try:
            check(cluster, other)
        finally:
            ray.shutdown()
            cluster.shutdown()


if __name__ == "__main__":
    main()
