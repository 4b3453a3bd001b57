"""What shows a result's findings: a sample of their columns, their witness, and their pictures."""
