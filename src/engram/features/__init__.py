"""What the product does, a folder or a file for each thing."""
