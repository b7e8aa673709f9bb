"""Sites work without the system calls that only Linux has."""

import mmap
import os
import resource
from pathlib import Path

import numpy as np
import pytest

from colonnade import ColonnadeError, Run
from protocol.host import cores
from site_agent import scratch
from site_agent.linear import design
from site_agent.reading import unpacking
from tests.support.agents import Sites
from tests.support.cases import submit

LINUX_ONLY = {
    os: "posix_fallocate posix_fadvise fdatasync preadv pwritev sched_getaffinity sched_setaffinity O_TMPFILE O_DIRECT "
    "memfd_create eventfd pidfd_open pipe2 splice copy_file_range getrandom",
    mmap: "MADV_HUGEPAGE MAP_POPULATE",
}


@pytest.fixture
def like_macos(monkeypatch):
    for module, names in LINUX_ONLY.items():
        for name in names.split():
            monkeypatch.delattr(module, name, raising=False)
    monkeypatch.setattr("tempfile._O_TMPFILE_WORKS", False)
    monkeypatch.setattr(scratch, "_IN_MEMORY", 0)


def test_sites_with_state_and_working_files_need_no_call_that_macos_lacks(request, monkeypatch):
    sites = Sites()
    expected = submit(sites.files, Run(label="y"))
    request.getfixturevalue("like_macos")
    monkeypatch.setattr(design, "_CELLS_HELD", 0)
    assert [sites.run(Run(label="y")) for _ in range(2)] == [expected] * 2
    assert cores.usable_cores(Path()) == os.cpu_count()


def test_without_huge_pages_large_text_is_read_and_vast_text_is_still_mapped(like_macos, monkeypatch):
    monkeypatch.setattr(unpacking, "_UNSEEN_BYTES", 1)
    Path("t.csv").write_text("id\n1\n")
    assert unpacking._contents(Path("t.csv"))[:] == b"id\n1\n"
    monkeypatch.setattr(unpacking, "HELD_BYTES", 1)
    assert unpacking._contents(Path("t.csv")).size() == 5  # Only a mapped file has one.


def test_without_posix_fallocate_a_matrix_takes_its_disk_space_at_once(like_macos, monkeypatch):
    monkeypatch.setattr(scratch, "_ZEROS_AT_ONCE", 1000)
    with Path("file").open("wb") as file:
        scratch._allocate(file, 100_500)
        status = os.fstat(file.fileno())
    assert status.st_size == 100_500 <= status.st_blocks * 512

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10 << 20, limits[1]))
    try:
        with pytest.raises(ColonnadeError, match="cannot write 16 MB"):
            scratch.matrix(None, np.float64, 1000, 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
