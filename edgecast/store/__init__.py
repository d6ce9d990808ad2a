"""A unit's state folder, with the database's schema and every query on it.

Whoever holds the folder's lock writes through `store.Store`. Everything else reads through
`reader.DatabaseReader`, `columns.ColumnReader` for arrays, or `history.HistoryReader` for whole rows.
"""
