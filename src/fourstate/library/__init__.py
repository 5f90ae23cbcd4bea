"""What `Batch` is made of: drivers around the engine's runner, and Python's items and values as records."""
