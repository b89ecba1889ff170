"""The `lobula` command: one module for each subcommand."""
