"""Crash reports: readers, symbolizers and signatures. Knows no device."""
