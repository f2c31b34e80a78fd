"""The method interface, and prune and tune."""
