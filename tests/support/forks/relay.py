"""Has server.py run a command as if in this process, and ends as that does. Usage: relay.py SOCKET ARGUMENT..."""

import _socket  # `socket` takes as long to import as Python takes to start
import marshal
import os
import sys

link = _socket.socket(_socket.AF_UNIX)
link.connect(sys.argv[1])
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
link.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
link.sendall(marshal.dumps((sys.argv[2:], os.getcwd(), dict(os.environ))))  # noqa: PTH109
os._exit(link.recv(1)[0])
