"""The files that an analyst supplies and receives: tables, catalogs, run folders and review sheets."""
