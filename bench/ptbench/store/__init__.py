"""The folder of runs, which all the suites of a results folder share."""
