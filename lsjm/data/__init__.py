"""From users' arrays, frames, graphs and files to views. This runs on the host, once."""
