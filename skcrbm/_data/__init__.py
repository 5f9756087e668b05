"""From any container to checked rows, their statistics and batches of them."""
