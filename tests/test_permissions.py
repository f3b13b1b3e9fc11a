"""File permissions. Windows is simulated: these tests prove nothing about real access lists."""

import subprocess
import sys
from pathlib import Path

import pytest

from partsight import permissions


def test_on_windows_writing_is_tried_and_not_taken_on_trust(tmp_path, monkeypatch):
    def denied(*arguments, **more):
        raise PermissionError

    (file := tmp_path / "file").write_text("kept")
    monkeypatch.setattr(permissions, "_IS_WINDOWS", True)
    assert permissions.is_writable(tmp_path) and permissions.is_writable(file)
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "kept"
    with monkeypatch.context() as patch:
        patch.setattr(Path, "touch", denied)
        patch.setattr(Path, "open", denied)
        assert not permissions.is_writable(tmp_path) and not permissions.is_writable(file)


def test_on_windows_a_secret_loses_its_inherited_access_list(tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(permissions, "_IS_WINDOWS", True)
    monkeypatch.setattr(subprocess, "run", lambda command, **more: commands.append(command))
    permissions.make_private_file(tmp_path / "key")
    assert commands[0][1:5] == [str(tmp_path / "key"), "/inheritance:r", "/grant:r", "*S-1-3-4:F"]


if sys.platform != "win32":

    @pytest.mark.parametrize("exists", [False, True])
    def test_only_its_owner_can_read_a_secret(tmp_path, exists):
        if exists:
            (tmp_path / "key").touch(0o644)
        permissions.make_private_file(tmp_path / "key")
        assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
