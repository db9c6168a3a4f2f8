"""An Arrow Flight server that hashes and syncs what it is sent, as sepset's front end does."""

import hashlib
import os
import sys

from pyarrow import flight


class Receiver(flight.FlightServerBase):
    def do_put(self, context, descriptor, reader, writer):
        digest = hashlib.sha256()
        with open(sys.argv[1], "wb") as file:  # noqa: PTH123
            for chunk in reader:
                content = chunk.data.column(0).buffers()[1]
                digest.update(content)
                file.write(content)
            file.flush()
            os.fsync(file.fileno())
        writer.write(digest.digest())


if __name__ == "__main__":
    server = Receiver("grpc://127.0.0.1:0")
    print(server.port, flush=True)
    server.serve()
