"""Users' tables, targets and models turned into arrays, with every check of user input."""
