"""The editor: a server for one transcript, and what it adds to the page."""
