"""Rules at the moment: at the call that they concern, as guards, and as cures when a call fails."""
