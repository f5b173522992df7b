import sys
from argparse import ArgumentParser
from typing import Any

from etlapp.command import LoadlightCommand
from etlapp.loads import warehouse
from etlapp.loads.error_stack.entries import ERRORS_SUFFIX, Stack
from etlapp.modeling import catalog
from etlcore.stores.csv_output import write_csv
from etlcore.stores.query import may_read, run_query


class Command(LoadlightCommand):
    help = "Runs read-only DuckDB SQL over STORE, STORE__changes and LOAD__errors; prints CSV."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("sql", metavar="SQL")

    def handle(self, *args: Any, **options: Any) -> None:
        sql, stores = options["sql"], warehouse.present()
        names = {load + ERRORS_SUFFIX: load for load in stores.flow.loads}
        stacks = {
            name: Stack.of_load(catalog.find("loads", load), stores.flow).as_table()
            for name, load in names.items()
            if may_read(sql, name)
        }
        with run_query(sql, stores, stacks) as result:
            write_csv(result, sys.stdout)
