"""Listing, merging, splitting and mending projects."""
