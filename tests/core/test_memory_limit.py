"""The limit that size refusals compare with."""

from types import SimpleNamespace

import psutil
import pytest

from contrastive_sklearn._compute import chunks


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        ("0::/", {"memory.max": 5}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 5, "c/memory.max": 1}),
        (
            "3:cpu:/c\n4:memory:/a/b\n0::/",
            {"memory/a/b/memory.limit_in_bytes": 5, "memory/memory.limit_in_bytes": 2**63},
        ),
        ("4:memory:/docker/name", {"memory/memory.limit_in_bytes": 5}),
    ],
    ids=["v2", "nested v2", "nested v1", "v1 in a container"],
)
def test_the_lowest_limit_of_a_cgroup_and_its_ancestors_is_found(tmp_path, listing, files):
    assert not list(chunks._cgroup_limits(tmp_path))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert min(chunks._cgroup_limits(tmp_path)) == 5


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux enforces ulimit -v.")
def test_a_refusal_counts_the_address_space_that_is_left(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (3 * 2**30, psutil.RLIM_INFINITY))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(vms=2**31))
    chunks.check_fits_in_memory(2**29, "This", "Lower it.")
    with pytest.raises(ValueError, match=r"need 2\.0 GiB, but this process has 1\.0 GiB"):
        chunks.check_fits_in_memory(2**31, "This", "Lower it.")
