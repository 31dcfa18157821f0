import pytest

from farm.adb.server import adb_program
from farm.errors import LabError


@pytest.mark.parametrize("place", ["named", "Library/Android/sdk"])
def test_without_an_adb_of_its_own_the_sdks_is_used(tmp_path, monkeypatch, place):
    for variable in ("ADBUTILS_ADB_PATH", "ANDROID_SDK_ROOT", "LOCALAPPDATA"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path / "named"))
    monkeypatch.setattr("adbutils._utils._get_bin_dir", lambda: str(tmp_path))
    with pytest.raises(LabError, match="No adb program"):
        adb_program()
    adb = tmp_path / place / "platform-tools/adb"
    adb.parent.mkdir(parents=True)
    adb.touch(0o755)
    assert adb_program() == str(adb)
