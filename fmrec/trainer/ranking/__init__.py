"""Fits the ranking FM, by whichever loss does best on validation data."""
