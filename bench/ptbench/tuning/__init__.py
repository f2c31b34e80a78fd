"""`lr = "tune"`: plan trials, train them, choose, and plan again."""
