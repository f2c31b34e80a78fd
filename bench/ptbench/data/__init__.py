"""Finding, checking and subsetting data sets."""
