"""Rows after the last training date. It wraps a function that predicts."""
