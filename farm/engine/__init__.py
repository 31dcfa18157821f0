"""The way from a job to its launches. It emits events and never prints."""
