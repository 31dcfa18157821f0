"""Runners for the benchmark programs of other inference libraries."""
