"""Which tables a command takes, and the statements that build each."""
