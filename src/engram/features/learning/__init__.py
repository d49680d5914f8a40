"""Learning: from what the user types to candidates, and from enough evidence to memories."""
