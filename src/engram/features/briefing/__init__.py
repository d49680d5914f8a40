"""The text that starts an agent's session."""
