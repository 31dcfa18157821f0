"""Searches that ask the engine for launches: repro, bisect and reduce."""
