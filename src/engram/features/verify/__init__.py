"""Checking memories against the checkout that they describe."""
