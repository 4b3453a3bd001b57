"""HTML reports and plots. Matplotlib is imported only by the modules that draw."""
