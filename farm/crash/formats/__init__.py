"""One small reader for each kind of crash report."""
