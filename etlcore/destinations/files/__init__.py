"""A CSV file, a Parquet file or a workbook as a destination."""
