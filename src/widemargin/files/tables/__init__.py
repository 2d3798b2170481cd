"""Tables as spreadsheets and people save them: delimited text, workbooks, Parquet and frames."""
