"""One module per command. Its `run_command` takes the parsed arguments, and returns a `CommandResult` or None."""
