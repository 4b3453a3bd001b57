"""Arrays: MMD, HSIC and resampling."""
