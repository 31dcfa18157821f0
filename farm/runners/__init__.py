"""For each runner: the files it needs, its command line and how to read its output."""
