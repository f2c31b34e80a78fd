"""The one training loop, and the processes that run it."""
