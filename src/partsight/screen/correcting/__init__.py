"""The pieces of the Correct, Review and Examples pages."""
