"""Tables: column roles, views, references, verdicts and findings. Nothing here reads or writes files."""
