"""Which devices there are, and what each one is."""
