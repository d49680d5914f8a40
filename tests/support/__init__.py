"""What the tests share: fixtures, stand-ins and checks. No test module imports another."""
