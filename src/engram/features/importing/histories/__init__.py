"""The exports of chat services, as conversations of the log."""
