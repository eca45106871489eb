"""Estimators as pure functions of views: one driver loop, starts, and each model's updates."""
