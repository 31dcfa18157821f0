"""Benchmarks. Each prints ratios or counts from one run of its own."""
