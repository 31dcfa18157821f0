"""Exit statuses, as a device's shell reports them."""

# The signals for which Android writes a tombstone, by the exit status that the shell reports.
FATAL_SIGNALS = {
    132: "SIGILL",
    133: "SIGTRAP",
    134: "SIGABRT",
    135: "SIGBUS",
    136: "SIGFPE",
    139: "SIGSEGV",
    144: "SIGSTKFLT",
    159: "SIGSYS",
}
KILLED = 137
