"""Scratch folders of several processes side by side."""

import os

import numpy as np

from wouldbe.util.scratch import Scratch
from wouldbe.util.spilling import spilled


def test_a_folder_closes_while_another_process_tries_its_lock(tmp_path, monkeypatch):
    scratch, remove = Scratch(tmp_path), os.rmdir

    def tried_just_before(path, **options):
        (scratch.path / "lock").touch()
        remove(path, **options)

    monkeypatch.setattr(os, "rmdir", tried_just_before)
    (scratch.path / "rows").touch()
    scratch.close()
    assert os.listdir(scratch.path) == ["lock"]


def test_a_spilled_object_comes_back_whole_and_each_copy_is_its_own(tmp_path):
    table = np.asfortranarray(np.arange(6.0).reshape(3, 2))
    item = {"none": np.zeros(0), "odd": np.ones(3, np.int8), "table": table, "part": table[::2]}
    load = spilled(item, tmp_path)
    load()["table"][:] = -1
    np.testing.assert_equal(load(), item)
    assert load()["table"].flags.aligned
