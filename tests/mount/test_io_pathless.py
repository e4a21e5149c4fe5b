# SPDX-License-Identifier: MIT
"""The bracketed frames of what has no path. Every socket here is on loopback."""

import os
import socket
import struct
from errno import ECONNREFUSED
from socket import AF_INET, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

import pytest
from script import DATA, message


def address_of(sock):
    host, port = sock.getsockname()
    return struct.pack("=H", AF_INET) + struct.pack("!H4s8x", port, socket.inet_aton(host))


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        yield sock


def service(sock, protocol="tcp"):
    return f"[socket];{protocol};127.0.0.1:{sock.getsockname()[1]}"


def test_a_pipe(s):
    reader, writer = s.pair("pipe2")
    s.begin()
    s.write(writer, DATA, 5)
    s.read(reader, DATA, 9)
    assert s.run().paths("bytes") == {"[pipe] write": 5, "[pipe] read": 5}


def test_a_fifo_has_its_path(s):
    os.mkfifo(s.dir / "fifo")
    s.write(s.open("fifo", os.O_RDWR), DATA, 5)
    seen = s.run()
    assert seen.paths() == {"./fifo open": 1, "./fifo write": 1}
    assert seen.by("type") == {"pipe": 2}


def test_anonymous_inodes_are_named_for_their_kind(s):
    fds = [s.eventfd2(1, 0), s.timerfd_create(0, 0), s.epoll_create1(0)]
    fds.append(s.signalfd4(-1, bytes(8), 8, 0))
    s.begin()
    s.read(fds[0], DATA, 8)
    for fd in fds:
        s.close(fd)
    seen = s.run()
    kinds = ("eventfd", "timerfd", "eventpoll", "signalfd")
    assert seen.paths() == {"[eventfd] read": 1} | {f"[{kind}] close": 1 for kind in kinds}
    assert seen.by("type") == {"anon": 5}


def test_a_memfd_has_its_name_below(s):
    first, second = s.memfd_create("cache", 0), s.memfd_create("a;b", 0)
    s.begin()
    s.write(first, DATA, 1)
    s.write(second, DATA, 2)
    assert s.run().paths("bytes") == {"[memfd];cache write": 1, "[memfd];a%3Bb write": 2}


def test_a_client_goes_under_the_service_that_it_called(s, listener):
    fds = [s.socket(AF_INET, SOCK_STREAM, 0) for _ in range(3)]
    s.begin()
    for fd in fds:
        s.connect(fd, address_of(listener), 16)
        s.write(fd, DATA, 5)
        s.close(fd)
    seen = s.run()
    assert seen.paths() == {f"{service(listener)} {c}": 3 for c in ("connect", "write", "close")}
    assert seen.by("type") == {"socket": 9}


def test_a_server_goes_under_its_own_port(s, listener):
    clients = [socket.create_connection(listener.getsockname()) for _ in range(3)]
    for client in clients:
        client.sendall(b"hello")
        fd = s.accept4(s.inherit(listener), 0, 0, 0)
        s.read(fd, DATA, 99)
        s.close(fd)
    seen = s.run()
    assert seen.paths() == {f"{service(listener)} {c}": 3 for c in ("accept4", "read", "close")}


def test_both_ends_of_a_connection_older_than_the_watch_go_under_the_service(s, listener):
    with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as server:
        s.write(s.inherit(client), DATA, 3)
        s.read(s.inherit(server), DATA, 9)
        assert s.run().paths("bytes") == {f"{service(listener)} {c}": 3 for c in ("write", "read")}


def test_a_client_that_bound_a_port_first_goes_under_the_service(s, listener):
    any_port = ("127.0.0.1", 0)
    with socket.create_connection(listener.getsockname(), source_address=any_port) as client:
        s.write(s.inherit(client), DATA, 3)
        assert s.run().paths() == {f"{service(listener)} write": 1}


def test_an_accepted_socket_keeps_its_port_once_the_listener_has_gone(s, listener):
    name = service(listener)
    with socket.create_connection(listener.getsockname()), listener.accept()[0] as server:
        listener.close()
        s.write(s.inherit(server), DATA, 3)
        assert s.run().paths() == {f"{name} write": 1}


def test_a_connection_that_was_reset_never_shows_an_ephemeral_port(s, listener):
    with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        server.close()
        with pytest.raises(ConnectionResetError):
            client.recv(1)
        s.close(s.inherit(client))
        assert s.run().paths() == {f"{service(listener)} close": 1}


def test_a_refused_connect_names_the_service(s):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        s.connect(s.socket(AF_INET, SOCK_STREAM, 0), address_of(deaf), 16, fails=ECONNREFUSED)
        assert s.run().paths("errors") == {f"{service(deaf)} connect": 1}


def test_ipv6(s):
    try:
        server = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    port = server.getsockname()[1]
    with server, socket.create_connection(("::1", port)) as client:
        s.write(s.inherit(client), DATA, 3)
        assert s.run().paths() == {f"[socket];tcp;[::1]:{port} write": 1}


def test_udp_goes_under_the_service(s):
    with socket.socket(type=SOCK_DGRAM) as server, socket.socket(type=SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        client.connect(server.getsockname())
        s.sendmsg(s.inherit(client), message(6), 0)
        assert s.run().paths("bytes") == {f"{service(server, 'udp')} sendmsg": 6}


def test_an_unconnected_udp_client_never_shows_its_ephemeral_port(s):
    with socket.socket(type=SOCK_DGRAM) as server, socket.socket(type=SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        for _ in range(2):
            s.sendto(s.inherit(client), DATA, 6, 0, address_of(server), 16)
        s.close(client.fileno())
        paths = s.run().paths()
        assert sum(paths.values()) == 3
        assert all(key.startswith("[socket];udp") for key in paths)
        assert not any(f":{client.getsockname()[1]} " in key for key in paths)


def test_both_ends_of_a_unix_socket_go_under_its_name(s):
    with socket.socket(AF_UNIX) as listening, socket.socket(AF_UNIX) as client:
        listening.bind(str(s.dir / "db.sock"))
        listening.listen()
        client.connect(listening.getsockname())
        with listening.accept()[0] as server:
            s.write(s.inherit(client), DATA, 3)
            s.read(s.inherit(server), DATA, 9)
            seen = s.run()
    (name,) = {key.rsplit(" ", 1)[0] for key in seen.paths()}
    assert name.startswith("[socket];unix;") and name.endswith("/db.sock")
    assert seen.mount.collapsed("type=socket/by=name/count.collapsed") == {"db.sock": 2}


def test_a_socketpair_has_no_name(s):
    ours, _ = s.pair("socketpair", AF_UNIX, SOCK_STREAM, 0)
    s.begin()
    s.write(ours, DATA, 3)
    assert s.run().paths() == {"[socket];unix write": 1}


def test_a_call_without_a_file_is_under_none(s):
    s.getppid()
    seen = s.run("getppid")
    assert seen.paths() == {"[none] getppid": 1}
    assert seen.by("type") == {"none": 1}
