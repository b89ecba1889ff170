"""Kernels load and compile whatever state their cache is in."""

import errno
import importlib.util
import re
import sys
import tempfile
from pathlib import Path

import pytest
from numba import config
from numba.core import caching

from lobula_kernels import cache

KERNEL = """
from lobula_kernels.jit import kernel

@kernel("i8(i8)")
def add(x):
    return x + STEP
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports a kernel afresh, checks it, and gives how it was come by."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    (tmp_path / "code").mkdir()

    def loaded(step=1):
        path, text = tmp_path / "code" / "adding.py", f"STEP = {step}{KERNEL}"
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
        monkeypatch.setattr(cache, "COUNTS", cache.Counts())
        spec = importlib.util.spec_from_file_location("adding", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "adding", module)
        spec.loader.exec_module(module)
        assert module.add(2) == 2 + step
        return "loaded" if cache.COUNTS.loaded else "unsaved" if cache.COUNTS.unsaved else "saved"

    return loaded


def make_read_only(monkeypatch, folder):
    """Permissions would not stop root, so the probe by which Numba tries a folder is made to fail."""
    probe = tempfile.TemporaryFile

    def refusing(dir):
        if dir.startswith(str(folder)):
            raise OSError(errno.EROFS, "Read-only file system")
        return probe(dir=dir)

    monkeypatch.setattr(tempfile, "TemporaryFile", refusing)


def test_a_compiled_cache_is_read_from_a_read_only_disk(load, monkeypatch, tmp_path):
    assert load() == "saved"
    make_read_only(monkeypatch, tmp_path)
    assert load() == "loaded"


def test_with_no_cache_and_nowhere_to_write_it_compiles(load, monkeypatch, tmp_path):
    make_read_only(monkeypatch, tmp_path)
    assert [load(), load()] == ["unsaved", "unsaved"]


def test_a_stale_read_only_cache_gives_way_to_the_users(load, monkeypatch, tmp_path):
    load()
    make_read_only(monkeypatch, tmp_path / "code")
    assert [load(10), load(10)] == ["saved", "loaded"]


def test_a_chosen_folder_that_can_be_written_is_the_only_one(load, monkeypatch, tmp_path):
    load()
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "chosen"))
    assert [load(), load()] == ["saved", "loaded"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_emptied_by_a_power_cut_is_replaced(load, tmp_path, suffix):
    load()
    next(tmp_path.rglob(f"*.{suffix}")).write_bytes(b"")
    assert [load(), load()] == ["saved", "loaded"]


def test_a_full_disk_does_not_bring_back_old_code(load, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    load()
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", full)
    assert [load(10), load(10)] == ["unsaved", "unsaved"]


def test_kernels_import_each_other_only_in_the_form_that_makes_them_stale():
    for path in Path(cache.__file__).parent.rglob("*.py"):
        source = path.read_text("utf-8")
        imports = re.findall(r"^\s*(?:from|import) (?:lobula_kernels|\.)", source, re.MULTILINE)
        assert len(imports) == len(cache._IMPORT.findall(source)) and cache._stamp(source), path
