"""What good parts look like cell by cell, and how defects depart from it."""
