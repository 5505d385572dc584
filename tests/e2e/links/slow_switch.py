"""Usage: slow_switch.py SECONDS INTERFACE...  An Ethernet switch that delays every frame."""

import select
import socket
import sys
import time
from collections import deque

ETH_P_ALL, SOL_PACKET, PACKET_VNET_HDR = 3, 263, 15
# Comes before each frame, and carries the work that the sender left to its network card.
OFFLOAD_HEADER = 10


def open_port(name):
    port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    port.setsockopt(SOL_PACKET, PACKET_VNET_HDR, 1)
    port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    port.bind((name, ETH_P_ALL))
    return port


delay, ports = float(sys.argv[1]), [open_port(name) for name in sys.argv[2:]]
port_of, delayed = {}, deque()
while True:
    patience = max(delayed[0][0] - time.monotonic(), 0) if delayed else None
    for port in select.select(ports, [], [], patience)[0]:
        frame = port.recv(1 << 17)
        addresses = frame[OFFLOAD_HEADER : OFFLOAD_HEADER + 12]
        port_of[addresses[6:]] = port
        known = port_of.get(addresses[:6])
        targets = [known] if known else [other for other in ports if other is not port]
        delayed.append((time.monotonic() + delay, targets, frame))
    while delayed and delayed[0][0] <= time.monotonic():
        _, targets, frame = delayed.popleft()
        for target in targets:
            target.send(frame)
