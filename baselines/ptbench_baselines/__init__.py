"""The baselines, written against the public API of ptbench as anyone else would write a method."""
