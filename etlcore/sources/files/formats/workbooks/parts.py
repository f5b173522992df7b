"""Picks the scan that fits a workbook's format, and holds the workbook to its limits."""

from typing import IO
from zipfile import ZipFile

from etlcore.sources.files import causes
from etlcore.sources.files.formats.headers import MAX_COLUMNS
from etlcore.sources.files.formats.workbooks.containers import check_compound_file, check_zipped_document
from etlcore.sources.files.formats.workbooks.ods import scan_ods
from etlcore.sources.files.formats.workbooks.scan import MAX_SHEET_CELLS, MAX_SPARSE_CELLS, Scan, Scanner
from etlcore.sources.files.formats.workbooks.xls import xls_scanner
from etlcore.sources.files.formats.workbooks.xlsb import xlsb_scanner
from etlcore.sources.files.formats.workbooks.xlsx import xlsx_scanner
from etlcore.sources.files.source_file import MEGABYTE, SourceFile

MAX_UNPACKED_BYTES = 1024 * MEGABYTE


class WorkbookParts:
    def __init__(self, file: SourceFile, stream: IO[bytes]) -> None:
        self.file = file
        is_zipped = stream.read(2) == b"PK"
        stream.seek(0)
        if is_zipped:
            self._scan = self._scanner(ZipFile(stream))
        else:
            check_compound_file(file, content := stream.read())
            self._scan = xls_scanner(file, content)

    def inspect(self, sheet: str) -> Scan:
        return self._within_limit(sheet, self._scan(sheet))

    def _scanner(self, archive: ZipFile) -> Scanner:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise self.file.too_large(MAX_UNPACKED_BYTES)
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            return xlsx_scanner(archive)
        if "xl/workbook.bin" in names:
            return xlsb_scanner(archive)
        check_zipped_document(self.file, archive)
        if "content.xml" in names:
            # The reader takes in all sheets of this format as it opens the file.
            scans = {name: self._within_limit(name, found) for name, found in scan_ods(archive).items()}
            return scans.__getitem__
        text = "The file is an office document, but no workbook. Export its data as CSV or .xlsx."
        raise self.file.error(causes.WRONG_FORMAT, text)

    def _within_limit(self, sheet: str, scan: Scan) -> Scan:
        """The reader holds the whole rectangle of a sheet's cells in memory."""
        if scan.is_too_large or scan.is_too_sparse:
            text = f'The sheet "{sheet}" spans {scan.rows:,} rows by {scan.columns:,} columns.'
            limit = (
                f"The limit is {MAX_SHEET_CELLS:,} cells, in {MAX_COLUMNS:,} columns."
                if scan.is_too_large
                else f"The limit is {MAX_SPARSE_CELLS:,} cells for a sheet that is nearly empty."
            )
            raise self.file.error(causes.PAST_LIMIT, f"{text} {limit} Clear stray cells, or save it as CSV.")
        return scan
