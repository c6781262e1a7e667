"""What people look at: drawn frames and HTML pages."""
