"""Our linker, which follows motion and gives ids."""
