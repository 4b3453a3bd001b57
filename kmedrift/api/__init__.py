"""The functions that `kmedrift` offers. Each reads its tables and calls one test."""
