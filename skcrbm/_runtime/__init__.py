"""Threads, memory limits, Ctrl-C, progress and callbacks. Nothing here is a model."""
