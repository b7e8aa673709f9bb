"""The descriptions of parameters that several public functions share. `public` copies them into their docstrings."""

SHARED = """
Parameters
----------
table : path, DataFrame or Arrow table
    A file in any supported format, a pandas or Polars DataFrame, or an Arrow table.
policy : path or dict
    A policy file in TOML, or a dict with the same keys. Its parse options say how the table is read.
header : str or list of str
    The names of all the columns, in order, for a file without a header. It overrides the policy's `header`.
encoding : str
    The encoding of a text file that is not in UTF-8. By default it is the policy's, or else it is detected.
skip_rows : int
    The number of rows above the header. By default it is the policy's, or else it is detected.
date_format : str
    The format of dates, in the codes of `strptime`. By default it is the policy's, or else it is detected.
federation : path
    The federation file, which has the coordinator's address and every party's certificate.
key : path
    Your private key, as written by `create_identity`.
progress : callable
    Called as `progress(step, done, total)` while a job runs. `total` is 0 if it is not known.
job : Rank, Train, Run, Select or Predict
    The job to run.
"""
