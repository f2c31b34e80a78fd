"""Suite files: reading them, checking them, and expanding them into rows. The built-in ones are here too."""
