import gzip
import json
import os
import socket
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etlcore.checks.flow import check_flow
from etlcore.sandbox.routine_process import RoutineProcess
from tests.routines.bench import Bench
from tests.sources.files.loading import flow_with
from tests.support.installation import Installation
from tests.support.programs import wait_until

MB = 2**20
PEAK_MB = 400  # The interpreter and its libraries take about 150.
REFUSALS = {
    "endless_line.csv.gz": "longer than the limit of 8 MB",
    "endless_line.jsonl.gz": "longer than the limit of 8 MB",
    "repeated.csv.gz": "300 times its size",
    "wide.csv": "16,384",
    "long_cell.parquet": "longer than the limit of 8 MB",
    "hidden_cell.parquet": "longer than the limit of 8 MB",
    "swollen.xlsx": "limit of 1,024 MB",
    "large.yaml": "at most 20,000,000 bytes",
    "aliases.yaml": "1,000,000",
    "deep.yaml": "32",
    "result.sql": "more than 50 MB of memory",
}


def write_inputs(folder):
    def gzipped(name, start, megabyte):
        (folder / name).write_bytes(gzip.compress(start) + gzip.compress(megabyte) * 2000)

    gzipped("endless_line.csv.gz", b"a\n", b"x" * MB)
    gzipped("endless_line.jsonl.gz", b'{"a": "', b"x" * MB)
    padded = (b"1," + b"x" * (MB // 16 - 3) + b"\n") * 16
    (folder / "repeated.csv.gz").write_bytes(gzip.compress(b"a,b\n") + gzip.compress(padded) * 400)
    (folder / "wide.csv").write_text("a" + ",b" * 500_000 + "\n1" + ",2" * 500_000 + "\n")
    pq.write_table(pa.table({"a": ["x" * 20 * MB]}), folder / "long_cell.parquet", compression="zstd")
    pq.write_table(pa.table({"a": ["x" * 9 * MB, *"short"]}), folder / "hidden_cell.parquet")
    with zipfile.ZipFile(folder / "swollen.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.infolist()[0].file_size = 2000 * MB
    with (folder / "large.yaml").open("wb") as file:
        file.truncate(2000 * MB)
    laughs = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 10)}]" for n in range(1, 12)]
    (folder / "aliases.yaml").write_text("\n".join(["format: 1", "k0: &k0 [x]", *laughs]))
    (folder / "deep.yaml").write_text("format: 1\nsources: " + "[" * 100_000)
    (folder / "result.sql").write_text("SELECT list(range) FROM range(1000000000)")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, pytestconfig):
    if sys.platform != "linux":
        pytest.skip("The memory cap needs Linux")
    folder = tmp_path_factory.mktemp("limits")
    write_inputs(folder)
    command = [sys.executable, "-m", "tests.sandbox.capped", *(folder / name for name in REFUSALS)]
    own = {"DJANGO_SETTINGS_MODULE": "etlapp.settings", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output(command, text=True, cwd=pytestconfig.rootpath, env=os.environ | own)
    return {name: rest for name, *rest in map(json.loads, printed.splitlines())}


@pytest.mark.parametrize("name", REFUSALS)
def test_an_input_past_its_limit_is_refused_in_little_memory(outcomes, name):
    refusal, peak = outcomes[name]
    assert REFUSALS[name] in refusal
    assert peak < PEAK_MB


def test_a_structure_of_too_many_fields_is_refused():
    flow = flow_with("x.csv", {f"f{number}": "int" for number in range(2001)})
    assert any("2,000" in problem.text for problem in check_flow(flow))


def test_printed_output_is_cut_off(tmp_path):
    with RoutineProcess(memory_mb=PEAK_MB) as process:
        bench = Bench(process, tmp_path)
        bench.start("for _ in range(50): print('x' * 2**20)")
    assert bench.routines.printed == "x" * 65536 + "\n[Output beyond 64 KB is not shown.]"


def test_an_upload_is_refused_by_its_stated_length_before_any_of_it_is_sent(tmp_path):
    installation = Installation(tmp_path, LOADLIGHT_MAX_UPLOAD_MB="1")
    with installation.started("web", "--port", 0) as (_, output):
        wait_until(lambda: "Serving on port" in output.read_text(), "the web process")
        port = int(output.read_text().split("Serving on port ")[1].split(".")[0])

        def status(length, body):
            with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
                head = f"POST /loads/x/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
                client.sendall(head.encode() + body)
                return int(client.recv(1000).split()[1])

        assert status(2 * MB, b"") == 413
        assert status(MB, b"x" * MB) == 403  # Received whole, and lacks only its CSRF token.
