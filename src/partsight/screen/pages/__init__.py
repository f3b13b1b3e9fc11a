"""One module for each page. Its `ROUTES` give the function that builds each of its addresses."""
