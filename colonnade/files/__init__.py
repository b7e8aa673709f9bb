"""The files that an analyst gives and gets: tables, catalogs, run folders and review sheets."""
