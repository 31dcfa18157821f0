"""What a phone's other processes write to its log."""

import itertools
import time

from farm.lab.android.logd import Entry, Log

_SYSTEM_UID = 1000
_LINES = itertools.cycle(
    [
        ("main", "D", "wpa_supplicant", "wlan0: Control interface command 'SIGNAL_POLL'", 31412),
        ("system", "I", "ActivityManager", "Start proc 31877:com.example.mail/u0a91", 31290),
        ("main", "W", "SensorService", "sensor 00000011 already enabled in connection", 31290),
        ("system", "D", "PowerManagerService", "acquireWakeLockInternal: tag=*alarm*", 31290),
        ("main", "E", "WeatherSync", "Fetch failed: Unable to resolve host\n\tat Sync.run", 31903),
        ("radio", "D", "RILJ", "[4021]> SIGNAL_STRENGTH [PHONE0]", 31566),
        ("main", "I", "Launcher", "Wetter aktualisiert: 21 °C, 晴", 31720),
    ]
)
_JAVA_CRASH = """\
FATAL EXCEPTION: main
Process: com.example.weather, PID: 31903
java.lang.IllegalStateException: no forecast
\tat com.example.weather.Widget.update(Widget.java:41)"""


def chatter(log: Log, time_ns: int | None = None) -> None:
    buffer, priority, tag, text, pid = next(_LINES)
    log.add(Entry(buffer, priority, tag, text, pid, pid, _SYSTEM_UID, time_ns or time.time_ns()))


def app_crash(log: Log, time_ns: int) -> None:
    """The crash buffer is shared too: a Java exception lands there."""
    log.add(Entry("crash", "E", "AndroidRuntime", _JAVA_CRASH, 31903, 31903, 10091, time_ns))
