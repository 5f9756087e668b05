"""The epoch loop and its stopping rule, for settings that are already resolved."""
