"""Stands between the extension and a real worker, and spoils messages at random.

Its arguments are the real program and a seed; with a third, the hello is spoilt too.
"""
import os
import random
import socket
import struct
import subprocess
import sys

host = socket.socket(fileno=os.dup(3))
ours, theirs = socket.socketpair()
os.dup2(theirs.fileno(), 3)
subprocess.Popen([sys.argv[1], "worker"], pass_fds=[3])
os.close(3)
theirs.close()


def receive(source):
    header = source.recv(4, socket.MSG_WAITALL)
    if len(header) < 4:
        sys.exit()
    return source.recv(struct.unpack("<I", header)[0], socket.MSG_WAITALL)


def frame(message):
    return struct.pack("<I", len(message)) + message


def send_spoilt(message, dice):
    at = dice.randrange(min(len(message), dice.choice([8, 40, len(message)])))
    kind = dice.randrange(16)
    if kind == 0:  # cut off
        host.sendall(frame(message)[: at + 2])
        sys.exit()
    if kind == 1:  # oversized or empty
        host.sendall(struct.pack("<I", dice.choice([0, 2**24 + 1, 2**32 - 1])) + message)
        return
    host.sendall(frame([
        message[: at + 1],
        message + b"\0",
        message[:at] + dice.randbytes(1) + message[at + 1 :],
        message[:at] + b"\xff\xff\xff\xff" + message[at + 4 :],
        message[:at] + message[at + 1 :],
        message[:1] + dice.randbytes(at),
        message,
    ][kind % 7]))


hello = receive(ours)
if len(sys.argv) > 3:
    send_spoilt(hello, random.Random(sys.argv[2]))
else:
    host.sendall(frame(hello))
while True:
    request = receive(host)
    ours.sendall(frame(request))
    if request[:1] != b"X":
        send_spoilt(receive(ours), random.Random(sys.argv[2].encode() + request))
