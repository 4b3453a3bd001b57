"""Two-sample tests other than the default one, and the rule by which a monitor judges with any of them."""
