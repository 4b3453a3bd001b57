"""One pipeline from two tables to a verdict, and a folder for each test that it can run."""
