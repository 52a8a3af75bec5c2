"""Project tasks: the user's own commands, run in copies of the project."""
