import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.devices.emulators.spec import Spec, check_avd_name, host_abi, is_avd_name, parse_spec
from farm.errors import InputError

quick = settings(max_examples=150)


@pytest.mark.parametrize(
    "text", ["34", "api=34", " API = android-34 , target=Google_APIs,\r\n", "api-level=34,api=34"]
)
def test_the_defaults(text):
    assert parse_spec(text) == Spec("34", "google_apis", host_abi())


def test_every_key():
    spec = parse_spec("target=playstore,api=35-ext15,arch=arm64,cores=4,memory=4096")
    assert spec.package == "system-images;android-35-ext15;google_apis_playstore;arm64-v8a"
    assert spec.avd == "farm-35-ext15-google_apis_playstore-arm64-v8a-4cores-4096mb"
    assert spec.options == ("-cores", "4", "-memory", "4096")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "names no API level"),
        ("target=default", "names no API level"),
        ("api=14", "too old"),
        ("api=34,api=35", "api twice"),
        ("api=34,taget=default", "with the keys api, target"),
        ("api=34,google_apis", "KEY=VALUE"),
        ("api=34;rm", "bad api"),
        ("api=34,target=../x", "bad target"),
        ("api=34,abi=mips", "x86_64, x86 or arm64-v8a"),
        ("api=34,memory=4G", "megabytes"),
    ],
)
def test_mistakes(text, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_spec(text)


@pytest.mark.parametrize("name", ["", "-wipe-data", "../x", "Pixel 8", "a\n", "$(x)"])
def test_bad_avd_names(name):
    with pytest.raises(InputError, match="not the name of an AVD"):
        check_avd_name(name)


keys = st.sampled_from(["api", "target", "abi", "cores", "memory"])
values = st.sampled_from(["34", "x86", "4096", "Baklava", "36.1"]) | st.text(max_size=6)


@quick
@given(st.text() | st.lists(st.tuples(keys, values).map("=".join), max_size=3).map(",".join))
def test_any_text_is_refused_or_names_one_package_and_a_valid_avd(text):
    try:
        spec = parse_spec(text)
    except InputError as error:
        remedy = error.remedy
        assert remedy
    else:
        assert is_avd_name(spec.avd)
        assert spec.package.split(";")[1:] == [f"android-{spec.api}", spec.target, spec.abi]
