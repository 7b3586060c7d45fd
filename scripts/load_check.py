"""Loads `fundus serve` with many clients, and checks its answers, its rate and its memory.

Every answer must be `fundus predict`'s for the same file. Damaged, malformed and oversized uploads
are mixed in. The server is started here, on loopback, and stopped at the end. Linux only.
"""

import argparse
import http.client
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

BOUNDARY = "load-check-7f3a9c1e5b"
# Lower than the default, since the clients share the server's cores and must send past it.
LIMIT_MEBIBYTES = 16
OVERSIZED = bytes(LIMIT_MEBIBYTES << 20)
LEAST_RATE = 0.9
# The last third of the run may use this much more memory than the middle third.
MOST_GROWTH = 1.1
# One request in fifty is of each bad kind.
KINDS = {"sound": 47, "damaged": 1, "malformed": 1, "oversized": 1}

Row = dict[str, object]


@dataclass(frozen=True)
class Upload:
    """A file, and what `predict` makes of it."""

    content: bytes
    rows: list[Row]


@dataclass(frozen=True)
class Load:
    address: str
    uploads: dict[str, list[Upload]]
    deadline: float


def predict(command: list[str], paths: list[Path]) -> tuple[dict[Path, list[Row]], float]:
    """Each file's results, and how many seconds the program ran."""
    start = time.monotonic()
    ran = subprocess.run([*command, "--format", "json", *paths], capture_output=True, text=True, check=False)
    seconds = time.monotonic() - start
    if ran.returncode > 1:
        sys.exit(ran.stderr)
    results: dict[Path, list[Row]] = {}
    for row in json.loads(ran.stdout):
        results.setdefault(Path(row["path"]), []).append(row)
    return results, seconds


def predict_rate(command: list[str], paths: list[Path]) -> float:
    """Files a second, without the time that the program takes to start."""
    return (len(paths) - 1) / (predict(command, paths)[1] - predict(command, paths[:1])[1])


def prepare(command: list[str], paths: list[Path]) -> dict[str, list[Upload]]:
    with tempfile.TemporaryDirectory() as folder:
        damaged = [Path(folder, str(number)) for number in range(3)]
        for path, content in zip(damaged, [b"", b"not a picture", paths[0].read_bytes()[:2000]], strict=True):
            path.write_bytes(content)
        results, _ = predict(command, paths + damaged)
        kinds = {"sound": paths, "damaged": damaged}
        return {kind: [Upload(path.read_bytes(), results[path]) for path in own] for kind, own in kinds.items()}


def client(load: Load, number: int) -> Counter[str]:
    """Sends requests until the deadline, and counts what became of them."""
    chance, tally = random.Random(number), Counter[str]()
    connection = http.client.HTTPConnection(load.address, timeout=120)
    while time.monotonic() < load.deadline:
        [kind] = chance.choices(list(KINDS), list(KINDS.values()))
        upload = chance.choice(load.uploads.get(kind, load.uploads["sound"]))
        name = f"{number}-{tally.total()}"
        head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'.encode()
        tail = b"" if kind == "malformed" else f"\r\n--{BOUNDARY}--\r\n".encode()
        parts = [head, OVERSIZED if kind == "oversized" else upload.content, tail]
        headers = {
            "Content-Type": f"multipart/form-data; boundary={BOUNDARY}",
            "Content-Length": str(sum(map(len, parts))),
        }
        connection.request("POST", "/v1/predict", parts, headers)
        response = connection.getresponse()
        answer = json.load(response)
        if response.status == 503:
            tally["busy"] += 1
            time.sleep(int(response.headers["Retry-After"]))
        elif kind in load.uploads:
            tally[kind if answer == [row | {"path": name} for row in upload.rows] else "wrong"] += 1
        else:
            tally[kind if response.status == {"malformed": 400, "oversized": 413}[kind] else "wrong"] += 1
    return tally


def resident_mebibytes(process: int) -> float:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def run(
    command: list[str], uploads: dict[str, list[Upload]], clients: int, seconds: int
) -> tuple[Counter[str], float, list[float]]:
    """What became of the requests, how long they took, and the server's memory as they went."""
    environment = {name: value for name, value in os.environ.items() if name != "FUNDUS_TOKEN"}
    with subprocess.Popen(
        [*command, "--port", "0", "--max-upload", str(LIMIT_MEBIBYTES)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=environment,
    ) as server:
        try:
            assert server.stdout is not None
            address = urlsplit(server.stdout.readline().strip()).netloc
            if not address:
                sys.exit("the server did not start")
            start, memory = time.monotonic(), []
            load = Load(address, uploads, start + seconds)
            with ThreadPoolExecutor(clients) as pool:
                tallies = [pool.submit(client, load, number) for number in range(clients)]
                while time.monotonic() < load.deadline:
                    memory.append(resident_mebibytes(server.pid))
                    time.sleep(0.25)
            return sum((tally.result() for tally in tallies), Counter[str]()), time.monotonic() - start, memory
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds JPEG photographs")
    parser.add_argument("--program", default=str(Path(__file__).parent.parent / "target/release/fundus"))
    parser.add_argument("--model", help="the built-in one unless given")
    parser.add_argument("--photographs", type=int, default=300, help="how many of the folder's to use")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=120)
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.rglob("*.jp*g"))[: arguments.photographs]
    if len(paths) < 2:
        sys.exit(f"{arguments.folder} holds too few JPEG photographs")
    model = ["--model", arguments.model] if arguments.model else []
    predicting, serving = ([arguments.program, command, *model] for command in ("predict", "serve"))

    uploads = prepare(predicting, paths)
    before = predict_rate(predicting, paths)
    tally, seconds, memory = run(serving, uploads, arguments.clients, arguments.seconds)
    after = predict_rate(predicting, paths)

    rate = tally["sound"] / seconds
    share = rate / statistics.mean([before, after])
    third = len(memory) // 3
    middle, last = statistics.median(memory[third:-third]), statistics.median(memory[-third:])
    print(f"requests  {', '.join(f'{tally[kind]} {kind}' for kind in [*KINDS, 'busy', 'wrong'])}")
    print(f"rate      {rate:.1f} a second, {share:.0%} of predict's ({before:.1f} before, {after:.1f} after)")
    print(f"memory    {middle:.0f} MiB in the middle third, {last:.0f} in the last, {max(memory):.0f} at most")
    checks = {"answers": tally["wrong"] == 0, "rate": share >= LEAST_RATE, "memory": last <= middle * MOST_GROWTH}
    if failed := [name for name, passed in checks.items() if not passed]:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
