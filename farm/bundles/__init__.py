"""Packs one failure into a zip file for a stranger, and replays a stranger's zip file."""
