"""The pages on a store's monitors: served by a FastAPI application, or written out as a static site."""
