"""The estimators as users call them: checks and labels around the pure solvers."""
