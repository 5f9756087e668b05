"""Handing an RBM's steps to the compiled trainer of ``_kernels``."""
