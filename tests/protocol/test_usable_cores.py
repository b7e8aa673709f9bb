"""How many cores a process may use, under CPU affinity and container quotas."""

import os
from pathlib import Path

import pyarrow as pa
import pytest

from protocol.host import cores

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, 48),
        ("0::/", {"cpu.max": "max 100000\n"}, 48),
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "9900000 100000\n"}, 48),
        ("0::/", {"cpu.max": ""}, 48),
        ("0::/a.slice/b.service", {"a.slice/cpu.max": "400000 100000", "a.slice/b.service/cpu.max": "6 1"}, 4),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/f00\n0::/", V1 | {"cpu/cpu.cfs_quota_us": "200000\n"}, 2),
        ("2:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 48),
        ("2:cpu:/job", {"cpu/job/cpu.cfs_quota_us": "250000\n", "cpu/job/cpu.cfs_period_us": "50000\n"}, 5),
    ],
)
def test_the_cores_are_those_that_affinity_and_quotas_allow(monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(48)), raising=False)
    texts = {f"sys/fs/cgroup/{file}": text for file, text in files.items()}
    for file, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(text)
    assert cores.usable_cores(Path()) == expected


def test_arrow_is_held_to_the_usable_cores_during_a_job_alone(monkeypatch):
    monkeypatch.setattr(cores, "CORES", 1)
    before = pa.cpu_count()
    with cores.without_spinning():
        assert pa.cpu_count() == 1
    assert pa.cpu_count() == before
