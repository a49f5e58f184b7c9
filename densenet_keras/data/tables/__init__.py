"""Read a table of image files and their labels."""
