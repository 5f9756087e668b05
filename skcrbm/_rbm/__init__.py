"""Energies, conditionals, gradients and samplers, as functions of arrays."""
