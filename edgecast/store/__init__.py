"""A unit's state folder, with the database's schema and every query on it.

The daemon, which is the only writer, goes through `store.Store`. Everything else goes through
`reader.DatabaseReader`, or `columns.ColumnReader` for arrays.
"""
