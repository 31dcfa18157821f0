"""`farm reduce`: shrinks a model while the same failure remains."""
