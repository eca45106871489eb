"""Fits as text, HTML and labelled data frames."""
