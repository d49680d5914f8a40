"""Background jobs: what one is, which there are, and running them."""
