"""STDnet-ST's linker (section 3.2)."""
