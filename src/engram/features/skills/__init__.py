"""Skills: stored, shipped and proposed."""
