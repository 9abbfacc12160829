# SPDX-License-Identifier: GPL-2.0
"""Shared memory from Python. Each rank is a thread of this process, unless a case forks."""

import errno
import itertools
import mmap
import os
import runpy
import subprocess
import sys
import tempfile

import numpy

import rdmaring
from harness import (
    ADDRESS, TOP, Task, answers_ctrl_c, case, in_child, manual_example, raises, run, signals,
)

SIZE = 4 << 20

ports = itertools.count(7600)


def on_all(ranks, function):
    return [task.result() for task in [Task(function, rank) for rank in ranks]]


def join_two(**options):
    leader = f"{ADDRESS}:{next(ports)}"
    options = options or {"nodes": 2, "size": SIZE}
    return on_all((0, 1), lambda rank: rdmaring.join(leader, rank=rank, **options))


def take(region, offset, **options):
    with region.lock(offset, **options) as abandoned:
        return abandoned


@case
def ranks_find_and_share_an_allocation():
    first, second = join_two()
    assert (second.rank, second.nodes, second.size, second.restored) == (1, 2, SIZE, False)
    first.root[0] = first.alloc(80000, home=1, align=4096)
    assert first.root[0] >= SIZE // 2
    numpy.frombuffer(first.view(first.root[0], 80000))[:] = 0.5
    assert numpy.frombuffer(second.view(second.root[0], 80000)).sum() == 5000
    second.free(second.root[0])
    with raises(errno.EINVAL, "no allocation"):
        first.view(first.root[0])


@case
def memory_stays_while_a_view_lives():
    region, _ = join_two()
    for wrap in numpy.frombuffer, lambda view: numpy.ndarray(1, buffer=view), lambda view: view[8:]:
        offset, neighbour = region.alloc(64), region.alloc(64)
        user = wrap(region.view(offset))
        for call in region.close, lambda: region.free(offset):
            with raises(BufferError):
                call()
        region.free(neighbour)
        del user
        region.free(offset)
    table = region.create_table()
    region.close()
    region.close()
    for call in region.barrier, lambda: region.root, lambda: region.alloc(1), lambda: len(table):
        with raises(errno.EBADF, "closed"):
            call()
    root = join_two()[1].root
    root[0] = 7
    assert root[0] == 7


@case
def bad_offsets_and_options_are_refused():
    region, _ = join_two()
    offset, table = region.alloc(64), region.create_table()
    for bad in 8, offset + 8, SIZE - 4096, SIZE, 1 << 62:
        for call in region.view, region.free, region.table:
            with raises(errno.EINVAL):
                call(bad)
    for call in region.view, region.free:
        with raises(errno.EINVAL, "table"):
            call(table.offset)
    for call in (
        lambda: region.view(-1), lambda: region.view(offset, 65), lambda: region.view(offset, -1),
        lambda: region.barrier(-1), lambda: rdmaring.join(nodes=2),
    ):
        with raises(ValueError):
            call()
    for call in lambda: region.free(0), lambda: take(region, 1 << 62):
        with raises(errno.EINVAL):
            call()
    with raises(errno.ENOMEM):
        region.alloc(SIZE)
    with raises(errno.ENOENT, "dsm run"):
        rdmaring.join()

    class Closer:
        def __index__(self):
            region.close()
            return offset

    with raises(errno.EBADF):
        region.view(Closer())


@case
def locks_exclude_and_tell_of_a_dead_holder():
    first, second = join_two()
    with raises(ZeroDivisionError), first.lock(8) as abandoned:
        assert not abandoned
        with raises(TimeoutError), signals():
            take(second, 8, timeout=0.2)
        waiting = Task(take, second, 8).blocked()
        with raises(errno.EBUSY):
            second.close()
        1 / 0
    assert waiting.result() is False
    with first.lock(8, shared=True):
        assert take(second, 8, shared=True) is False

    def die():
        with first.lock(8):
            os._exit(0)

    in_child(die)
    assert take(second, 8) is True


@case
def every_wait_answers_ctrl_c():
    ranks = first, second = join_two()
    with first.lock(8):
        answers_ctrl_c(take, second, 8)
    answers_ctrl_c(first.barrier)
    with raises(TimeoutError):
        first.barrier(0.05)
    assert on_all(ranks, rdmaring.Region.barrier) == [None, None]
    answers_ctrl_c(lambda: rdmaring.join(f"{ADDRESS}:0", nodes=2, size=SIZE))
    with raises(errno.EBADF), signals(first.close):
        first.barrier()


@case
def a_table_is_a_mapping_that_ranks_share():
    first, second = join_two()
    ours = first.create_table()
    theirs = second.table(ours.offset)
    wanted = {b"": b"", b"a\0b": b"c", b"large": os.urandom(10000)}
    ours.update(wanted)
    assert theirs == wanted and len(theirs) == 3 and sorted(theirs) == sorted(wanted)
    assert [theirs[key] for key in wanted] == list(wanted.values())
    assert sorted(theirs.values()) == sorted(wanted.values())
    assert theirs.pop(b"a\0b") == b"c" and b"a\0b" not in ours and b"" in ours
    for call in ours.__getitem__, ours.__delitem__:
        with raises(KeyError):
            call(b"absent")
    assert ours.setdefault(b"new", b"1") == theirs.setdefault(b"new", b"2") == b"1"
    on_all((ours, theirs), lambda table: [table.add(b"count") for _ in range(20)])
    assert ours.add(b"count", -41) == -1
    with raises(TypeError):
        ours["text"] = b""
    with raises(errno.EMSGSIZE, "limit"):
        ours[bytes(5000)] = b""
    ours.clear()
    assert not theirs
    theirs.destroy()
    with raises(errno.EINVAL, "not a table"):
        ours[b""]


@case
def an_array_stays_while_any_rank_has_a_view():
    ranks = first, second = join_two()
    length = SIZE * 3 // 4
    offset, same = on_all(ranks, lambda region: region.alloc_array(length))
    assert offset == same
    numpy.frombuffer(first.view(offset), numpy.uint8)[::65536] = 1
    array = numpy.frombuffer(second.view(offset), numpy.uint8)
    assert array[::65536].sum() == length // 65536
    for region in ranks:
        with raises(BufferError, "view"):
            region.free(offset)
    assert array[0] == 1
    del array
    first.free(offset)
    with raises(errno.EINVAL):
        second.view(offset)
    answers_ctrl_c(first.alloc_array, 4096)


@case
def a_child_keeps_its_own_view_of_an_array_when_it_drops_an_inherited_one():
    ranks = first, second = join_two()
    offset, _ = on_all(ranks, lambda region: region.alloc_array(8192))
    inherited = first.view(offset)
    reader, writer = os.pipe()

    def child():
        os.write(writer, b"x")
        own = first.view(offset)
        inherited.release()
        with raises(BufferError, "another rank or process"):
            second.free(offset)
        own[0] = 1

    forking = Task(in_child, child)
    os.read(reader, 1)
    inherited.release()
    forking.result()


WINDOW_TAKEN = """
import ctypes, errno, mmap, os, rdmaring
from harness import in_child, raises

libc = ctypes.CDLL(None)
window = ctypes.c_void_p(int(os.environ["RDMARING_DSM_BASE"], 0) + (6 << 20))
libc.mmap(window, 4096, mmap.PROT_READ, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
region = rdmaring.join()

def make_array():
    libc.munmap(window, 4096)
    region.root[0] = region.alloc_array(4096)
    region.view(region.root[0])[0] = 7

in_child(make_array)
with raises(errno.EADDRINUSE, "no room for arrays"):
    region.view(region.root[0])
libc.munmap(window, 4096)
assert region.view(region.root[0])[0] == 7
"""


@case
def a_process_without_room_for_arrays_gets_no_view_of_one():
    subprocess.run(["rdmaring", "dsm", "run", "--nodes", "1", "--size", str(SIZE), "--",
                    sys.executable, "-B", "-c", WINDOW_TAKEN],
                   cwd=TOP / "selftests/python", check=True)


@case
def a_checkpoint_restores_arrays_and_tables():
    ranks = first, _ = join_two()
    offset, _ = on_all(ranks, lambda region: region.alloc_array(8192))
    first.view(offset)[4094:4098] = b"both"
    table = first.create_table()
    table[b"key"] = b"value"
    with tempfile.TemporaryDirectory() as path:
        with raises(FileNotFoundError):
            join_two(restore=path)
        answers_ctrl_c(first.checkpoint, path)
        on_all(ranks, lambda region: region.checkpoint(path))
        _, restored = join_two(restore=path)
    assert restored.restored and restored.view(offset)[4094:4098] == b"both"
    assert restored.table(table.offset) == {b"key": b"value"}


@case
def mmap_takes_the_descriptor():
    first, second = join_two()
    with mmap.mmap(first.fileno(), 0) as whole:
        assert len(whole) == SIZE
        whole[:4] = b"seen"
        whole.flush()
    assert second.view(0, 4) == b"seen"


@case
def the_numpy_example_runs():
    node = rdmaring.join(f"{ADDRESS}:0", size=SIZE)

    def launched():
        os.environ["RDMARING_DSM_FD"] = str(node.fileno())
        assert rdmaring.join() is rdmaring.join()
        with tempfile.TemporaryFile("w+") as sys.stdout:
            runpy.run_path(str(TOP / "userspace/examples/numpy_array.py"), run_name="__main__")
            sys.stdout.seek(0)
            assert sys.stdout.read() == "the first 100000 squares add up to 333328333350000\n"

    in_child(launched)


@case
def the_example_of_the_manual_runs_under_the_launcher():
    command = "rdmaring dsm run --nodes 2 --size 4M --name manual --".split()
    output = subprocess.check_output([*command, sys.executable, "-S", "-c", manual_example(2)])
    assert output == b"2 ranks were here: [b'0', b'1']\n"


run()
