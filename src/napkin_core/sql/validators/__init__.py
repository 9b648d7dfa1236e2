"""What the dialects' validators share: grammars, function signatures and common rules."""
