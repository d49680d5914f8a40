"""Reads a rule: the commands and files that it concerns, and what it demands of a tool call.

It lies below `features/rules`, which applies rules, because every write checks that a guard can stop something.
"""
