"""Which background jobs there are, and the thread that runs them."""
