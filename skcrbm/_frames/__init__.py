"""From any container to checked columns and labels, and back to the user's frame."""
