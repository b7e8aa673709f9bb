"""Times the reading of a million IDs in each `id_format`. Run it with `python -m benchmarks.ids`."""

import time

import pyarrow as pa

from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table

ROWS = 1_000_000
ADDRESSES = ("user{}@example.com", "User{}@Example.com", "mailto:user{}@example.com")
NUMBERS = ("+1 {} 555 01{:02}", "({}) 555-01{:02}", "{}55501{:02}", "1{}55501{:02}", "011 1 {} 555 01{:02}")


def main() -> None:
    addresses = [ADDRESSES[row % len(ADDRESSES)].format(row) for row in range(ROWS)]
    # Only 80,000 numbers are reserved for fiction, so they repeat. Repeats save time only for invalid or rare forms.
    numbers = [NUMBERS[row // 80_000 % len(NUMBERS)].format(200 + row // 100 % 800, row % 100) for row in range(ROWS)]
    for cells, id_format in ((addresses, None), (addresses, "email"), (numbers, "phone")):
        table = open_table(pa.table({"id": cells}), "id", "", ParseOptions(id_format=id_format, phone_region="US"))
        start = time.process_time()
        table.keys("id")
        print(f"{id_format or 'as written'}: {time.process_time() - start:.2f} s of CPU time")


if __name__ == "__main__":
    main()
