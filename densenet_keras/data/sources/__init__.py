"""Readers that reduce a source other than a table to a `Listing`."""
