"""The pages on a store's monitors, as a FastAPI application. Whoever mounts it says who may see what."""
