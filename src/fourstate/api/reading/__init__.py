"""The operations that only read. Most take the reader that `reader.open_batch(location)` gives."""
