from edgecast.files.disk_rows import Row as Row  # TEMPORARY
