"""Threads, memory limits, progress and callbacks. Nothing here is a model."""
