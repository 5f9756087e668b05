"""A matrix with its labels, weights and groups; its statistics, and batches of it."""
