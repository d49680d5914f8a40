"""Process 1 of a sandbox. Standard input is a socket to the test; when that closes, everything in the sandbox ends."""

import fcntl
import signal
import socket
import struct
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # reaps orphans, such as the resident
listener = socket.socket()
fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
listener.bind(("127.0.0.1", 0))
listener.listen()
test = socket.socket(fileno=sys.stdin.fileno())
socket.send_fds(test, [b"ready"], [listener.fileno()])
test.recv(1)
