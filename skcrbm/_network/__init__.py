"""Stacks of RBMs: pretraining, unfolding, fine-tuning and explanations."""
