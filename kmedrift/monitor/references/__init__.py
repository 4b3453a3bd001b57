"""The versions of a monitor's reference, and what is stored for them."""
