"""Views: kernels with a finite feature map on some columns. Each module is one family."""
