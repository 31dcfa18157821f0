"""Records, the journal, the run folder and statistics."""
