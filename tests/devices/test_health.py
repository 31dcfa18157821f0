import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.devices.health import Health, parse_health, read_health
from farm.devices.tuning import big_core_mask, parse_big_cores, set_fixed_performance
from farm.lab.control import device_state, extra_device
from tests.devices.dumps import dumps_of
from tests.support import link_to


@pytest.mark.parametrize(("text", "expected"), dumps_of("dumpsys battery"))
def test_real_batteries(text, expected):
    health = parse_health(battery=text)
    assert health.battery_percent == expected["level"]
    assert health.temperature_c == expected["temperature_c"]


@pytest.mark.parametrize(("text", "expected"), dumps_of("dumpsys thermalservice"))
def test_real_thermal_services(text, expected):
    health = parse_health(thermal=text)
    read = (health.thermal_status, health.cpu_c, health.gpu_c, health.temperature_c, health.skin_c)
    keys = ("status", "cpu_max_c", "gpu_max_c", "battery_c", "skin_c")
    assert read == tuple(round(expected[key], 1) for key in keys)


def test_what_is_not_told_is_unknown():
    assert parse_health("Can't find service: battery", "HAL Ready: false") == Health()
    assert parse_health("  (UPDATES STOPPED -- use 'reset' to restart)\n  level: 5") == Health()


@given(st.integers(0, 100), st.integers(1, 900), st.sampled_from(["\n", "\r\n"]), st.text())
def test_a_battery_is_read_back(level, tenths, newline, noise):
    lines = [
        "  Capacity level: -1",
        f"  level: {level}",
        "  scale: 100",
        f"\ttemperature: {tenths}",
    ]
    health = parse_health(newline.join(lines), noise)
    assert (health.battery_percent, health.temperature_c) == (level, tenths / 10)


@pytest.mark.parametrize(
    ("speeds", "mask"),
    [
        (["1800:"] * 4 + ["2400:"] * 3 + ["3000:"], "f0"),
        (["2000:400"] * 6 + ["2000:1024"] * 2, "c0"),
        (["1800:", "1800:", ":", "2400:"], "8"),
        (["2000:1024"] * 8, None),
        ([":"] * 4, None),
    ],
)
def test_big_cores(speeds, mask):
    assert parse_big_cores("".join(f"{n}:{speed}\n" for n, speed in enumerate(speeds))) == mask


@given(st.lists(st.integers(1, 3), min_size=1, max_size=16))
def test_a_mask_holds_just_the_faster_cores(clocks):
    mask = int(parse_big_cores("".join(f"{n}:{c}:\n" for n, c in enumerate(clocks))) or "0", 16)
    assert [bool(mask >> n & 1) for n in range(len(clocks))] == [c > min(clocks) for c in clocks]


@pytest.mark.lab
def test_health_on_devices(serials):
    old, new = (read_health(link_to(serials[kind])) for kind in ("android7", "android15"))
    assert (old.thermal_status, old.cpu_c, old.plugged_in) == (None, None, True)
    assert 0 < old.battery_percent <= 100
    assert (new.thermal_status, new.skin_c) == (0, new.temperature_c + 1)


@pytest.mark.lab
def test_tuning_on_devices(serials):
    assert not set_fixed_performance(link_to(serials["android7"]), True)
    assert big_core_mask(link_to(serials["emulator"])) is None
    with extra_device() as serial:
        link = link_to(serial)
        for on in (True, False):
            assert set_fixed_performance(link, on)
            assert device_state(serial).fixed_performance is on
        if mask := big_core_mask(link):  # a host with one core has no big ones
            assert link.shell(f"taskset {mask} echo pinned").text == "pinned\n"
