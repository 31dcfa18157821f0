"""ELF facts and the NDK."""
