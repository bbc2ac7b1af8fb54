"""A loopback DNS server that emulates cluster DNS for one headless Service."""

import socket
import socketserver
import struct
import threading

HEADER = struct.Struct("!6H")
TYPE_A = 1
# An authoritative response, with recursion desired and available.
RESPONSE_FLAGS = 0x8580
NXDOMAIN = 3
# A compression pointer to the question's name.
QUESTION_NAME = 0xC000 | HEADER.size


class DnsRequestHandler(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        question = query[HEADER.size : query.index(0, HEADER.size) + 5]
        query_type = int.from_bytes(question[-4:-2])
        addresses = self.server.pod_addresses
        records = [
            struct.pack("!3HIH", QUESTION_NAME, TYPE_A, 1, 0, 4) + socket.inet_aton(address)
            for address in (addresses if query_type == TYPE_A else ())
        ]
        flags = RESPONSE_FLAGS if addresses else RESPONSE_FLAGS | NXDOMAIN
        header = HEADER.pack(int.from_bytes(query[:2]), flags, 1, len(records), 0, 0)
        connection.sendto(header + question + b"".join(records), self.client_address)
        self.server.nxdomain_count += not addresses


class DnsServer(socketserver.UDPServer):
    """Resolves every name to `pod_addresses`, or returns NXDOMAIN while that list is empty."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), DnsRequestHandler)
        self.pod_addresses = []
        self.nxdomain_count = 0
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def get_target(self, port):
        return f"dns://127.0.0.1:{self.server_address[1]}/service.test.:{port}"

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
