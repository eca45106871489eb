"""What to do with a fit: predict, impute, place new nodes, validate and compare."""
