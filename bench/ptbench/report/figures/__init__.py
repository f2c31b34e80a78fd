"""What the figures show, and the one way in which they are drawn."""
