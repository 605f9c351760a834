"""From what the user names to batches of prepared runs: finding the units, and reading what is new in them."""
