import pytest

from farm.errors import InputError
from farm.native.ndk import find_llvm_tool, find_ndk, ndk_stack_in


@pytest.fixture(autouse=True)
def bare_host(monkeypatch, tmp_path):
    for name in ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_HOME", "ANDROID_SDK_ROOT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))


def make_ndk(folder):
    (folder / "toolchains/llvm/prebuilt/host").mkdir(parents=True)
    (folder / "ndk-stack").touch(0o755)
    return folder


def test_each_source_outranks_the_one_before(monkeypatch, tmp_path):
    assert find_ndk(None) is None
    monkeypatch.setenv("PATH", str(make_ndk(tmp_path / "on-path")))
    assert find_ndk(None) == tmp_path / "on-path"
    for version in ("9.1.1", "27.0.2", "27.0.10"):
        make_ndk(tmp_path / "Library/Android/sdk/ndk" / version)
    assert find_ndk(None).name == "27.0.10"
    for name in ("ANDROID_NDK_ROOT", "ANDROID_NDK_HOME"):
        monkeypatch.setenv(name, str(make_ndk(tmp_path / name)))
        assert find_ndk(None).name == name
    assert find_ndk(tmp_path / "on-path").name == "on-path"
    assert find_ndk(tmp_path / "Library/Android/sdk").name == "27.0.10"


def test_on_windows_the_shortcut_that_fails_on_spaces_is_passed_over(monkeypatch, tmp_path):
    launcher = tmp_path / "prebuilt/windows-x86_64/bin/ndk-stack.cmd"
    launcher.parent.mkdir(parents=True)
    launcher.touch()
    (tmp_path / "ndk-stack.cmd").touch()
    with monkeypatch.context() as windows:
        windows.setattr("sys.platform", "win32")
        assert ndk_stack_in(tmp_path) == launcher


def test_a_wrong_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="not an Android NDK"):
        find_ndk(tmp_path)


def test_the_newest_versioned_llvm_tool_is_found(tmp_path):
    for version in (9, 14):
        (tmp_path / f"llvm-symbolizer-{version}").touch(0o755)
    assert find_llvm_tool("llvm-symbolizer", None).name == "llvm-symbolizer-14"
