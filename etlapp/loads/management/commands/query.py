import sys
from argparse import ArgumentParser
from typing import Any

from etlcore.stores.csv_output import write_csv

from etlapp.command import LoadlightCommand
from etlapp.loads import warehouse
from etlcore.stores.query import run_query


class Command(LoadlightCommand):
    help = "Runs read-only DuckDB SQL over STORE and STORE__changes, and prints CSV."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("sql", metavar="SQL")

    def handle(self, *args: Any, **options: Any) -> None:
        with run_query(options["sql"], warehouse.present()) as result:
            write_csv(result, sys.stdout)
