"""Exported memory is charged once, until its last holder in any process has released it."""

import contextlib
import ctypes as c
import json
import os
import socket
import struct
import subprocess
import sys

from memory import create_handle, get_available_mib, map_handle
from pods import build_command, check, check_with_both_hips
from rocm import MIB, Word, hip, hsa

LIMIT, SIZE = 1024, 600
IpcHandle = c.c_uint32 * 8


class HipIpcHandle(c.Structure):
    _fields_ = (("words", c.c_uint32 * 16),)


def make_inheritable(descriptor):
    os.set_inheritable(descriptor, True)
    return descriptor


# For each mechanism: export_block(block) gives a token that is valid in a child process, and
# import_block(token) gives the function that ends the import.
class PoolBlock:
    def allocate(self):
        return hsa.allocate(hsa.list_gpus()[0], SIZE)[1]

    def free(self, block):
        assert hsa.hsa_amd_memory_pool_free(block) == 0


class Ipc(PoolBlock):
    def export_block(self, block):
        return hsa.query("hsa_amd_ipc_memory_create", block, SIZE * MIB, ctype=IpcHandle)[:]

    def import_block(self, token):
        address = hsa.query("hsa_amd_ipc_memory_attach", IpcHandle(*token), SIZE * MIB, 0, None)
        return lambda: hsa.hsa_amd_ipc_memory_detach(address)


class DmaBuf(PoolBlock):
    def export_block(self, block):
        descriptor, offset = c.c_int(), Word()
        results = (c.byref(descriptor), c.byref(offset))
        assert self.call_export(block + MIB, MIB, *results) == 0
        assert offset.value == MIB
        return make_inheritable(descriptor.value)

    def call_export(self, *arguments):
        return hsa.hsa_amd_portable_export_dmabuf(*arguments)

    def import_block(self, token):
        agent, size, address = Word(hsa.list_gpus()[0]), Word(), Word()
        results = (c.byref(size), c.byref(address), None, None)
        assert hsa.hsa_amd_interop_map_buffer(1, c.byref(agent), token, 0, *results) == 0
        assert size.value == SIZE * MIB
        return lambda: hsa.hsa_amd_interop_unmap_buffer(address)


class DmaBufV2(DmaBuf):
    def call_export(self, *arguments):
        return hsa.hsa_amd_portable_export_dmabuf_v2(*arguments, 0)


class VirtualMemory:
    def allocate(self):
        return create_handle(SIZE)

    def free(self, handle):
        assert hsa.hsa_amd_vmem_handle_release(handle) == 0

    def export_block(self, handle):
        function = "hsa_amd_vmem_export_shareable_handle"
        return make_inheritable(hsa.query(function, handle, 0, ctype=c.c_int, output_index=0))

    def import_block(self, token):
        handle = hsa.query("hsa_amd_vmem_import_shareable_handle", token)
        address = map_handle(handle, SIZE)
        self.free(handle)  # only the mapping holds it now
        return lambda: hsa.hsa_amd_vmem_unmap(address, SIZE * MIB)


class HipIpc:
    def allocate(self):
        return hip.malloc(SIZE)[1]

    def free(self, block):
        assert hip.hipFree(block) == 0

    def export_block(self, block):
        return hip.query("hipIpcGetMemHandle", block, ctype=HipIpcHandle, output_index=0).words[:]

    def import_block(self, token):
        address = hip.query("hipIpcOpenMemHandle", HipIpcHandle(tuple(token)), 1, output_index=0)
        return lambda: hip.hipIpcCloseMemHandle(address)


def describe_shareable_memory():
    """Pinned, with a file descriptor as its handle, on device 0: a pool's or a block's."""
    return c.create_string_buffer(struct.pack("4i", 1, 1, 1, 0), 128)


class HipPool:
    def __init__(self):
        self.pool = None

    def allocate(self):
        self.pool = hip.query("hipMemPoolCreate", describe_shareable_memory(), output_index=0)
        block = hip.query("hipMallocFromPoolAsync", SIZE * MIB, self.pool, None, output_index=0)
        assert hip.hipDeviceSynchronize() == 0
        return block

    def free(self, block):
        assert hip.hipFreeAsync(block, None) == hip.hipDeviceSynchronize() == 0
        assert hip.hipMemPoolTrimTo(self.pool, 0) == 0

    def export_block(self, block):
        descriptor = hip.query("hipMemPoolExportToShareableHandle", self.pool, 1, 0, output_index=0)
        pointer = hip.query("hipMemPoolExportPointer", block, ctype=HipIpcHandle, output_index=0)
        return [make_inheritable(descriptor), pointer.words[:]]

    def import_block(self, token):
        pool = hip.query("hipMemPoolImportFromShareableHandle", token[0], 1, 0, output_index=0)
        pointer = c.byref(HipIpcHandle(tuple(token[1])))
        address = hip.query("hipMemPoolImportPointer", pool, pointer, output_index=0)
        return lambda: hip.hipFree(address)


class HipExternalMemory(DmaBuf):
    def import_block(self, token):
        description = c.create_string_buffer(struct.pack("i4xi12xQ", 1, token, SIZE * MIB), 128)
        memory = hip.query("hipImportExternalMemory", description, output_index=0)
        return lambda: hip.hipDestroyExternalMemory(memory)


def serve_requests(mechanism_name):
    """The main function of a Peer."""
    mechanism = globals()[mechanism_name]()
    hsa.list_gpus()
    closers = []
    for line in sys.stdin:
        request, token = json.loads(line)
        response = None
        if request == "import":
            closers.append(mechanism.import_block(token))
        elif request == "close":
            assert closers.pop()() == 0
        elif request == "export":
            response = mechanism.export_block(mechanism.allocate())
        print(json.dumps(response), flush=True)


class Peer:
    """Another process of the container, which inherits the descriptors exported so far."""

    def __init__(self, mechanism_name):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = build_command(serve_requests, mechanism_name)
        self.process = subprocess.Popen(command, close_fds=False, text=True, **pipes)

    def call(self, request, token=None):
        print(json.dumps([request, token]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def exit(self):
        self.process.stdin.close()
        assert self.process.wait() == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


def count_charged_blocks():
    """AMD's HIP takes a few MiB for itself in each process."""
    count, remainder = divmod(LIMIT - get_available_mib(), SIZE)
    assert remainder <= 8
    return count


def for_each_mechanism(function):
    for name in ("Ipc", "DmaBuf", "DmaBufV2", "VirtualMemory", "HipIpc", "HipPool"):
        check(arguments=(name,))(function)
    for name in ("HipIpc", "HipExternalMemory"):
        check(arguments=(name,), amd_hip=True)(function)
    return function


@for_each_mechanism
def a_freed_block_is_charged_until_its_last_importer_is_gone(mechanism_name):
    mechanism = globals()[mechanism_name]()
    block = mechanism.allocate()
    tokens = [mechanism.export_block(block) for _ in range(3)]
    peers = [Peer(mechanism_name) for _ in tokens]
    for peer, token in zip(peers, tokens, strict=True):
        peer.call("import", token)
    assert count_charged_blocks() == 1
    mechanism.free(block)
    for end_import in (peers[0].kill, peers[1].exit, lambda: peers[2].call("close")):
        assert count_charged_blocks() == 1
        assert hsa.allocate(hsa.list_gpus()[0], SIZE)[0] != 0
        end_import()
    assert count_charged_blocks() == 0
    peers[2].exit()


@for_each_mechanism
def each_open_needs_its_close_and_none_ends_the_exporters_charge(mechanism_name):
    mechanism = globals()[mechanism_name]()
    block = mechanism.allocate()
    token = mechanism.export_block(block)
    peer = Peer(mechanism_name)
    for request in ("import", "close", "import", "import", "close"):
        peer.call(request, token)
        assert count_charged_blocks() == 1
    mechanism.free(block)
    assert count_charged_blocks() == 1
    peer.kill()
    assert count_charged_blocks() == 0


@check_with_both_hips(arguments=("exit",))
@check_with_both_hips(arguments=("kill",))
def a_block_is_charged_after_its_exporter_has_ended(ending):
    exporter = Peer("HipIpc")
    close = HipIpc().import_block(exporter.call("export"))
    getattr(exporter, ending)()
    assert count_charged_blocks() == 1
    assert (close(), count_charged_blocks()) == (0, 0)


@check()
def unimported_block_is_uncharged_with_its_exporter():
    for mechanism in (Ipc(), DmaBuf(), VirtualMemory()):
        block = mechanism.allocate()
        mechanism.export_block(block)
        mechanism.free(block)
        assert count_charged_blocks() == 0
    exporter = Peer("Ipc")
    token = exporter.call("export")
    exporter.kill()
    arguments = (IpcHandle(*token), SIZE * MIB, 0, None, c.byref(Word()))
    assert hsa.hsa_amd_ipc_memory_attach(*arguments) != 0
    assert count_charged_blocks() == 0


@check()
def an_imported_handle_can_be_exported_again():
    mechanism = VirtualMemory()
    handle = mechanism.allocate()
    imported = hsa.query("hsa_amd_vmem_import_shareable_handle", mechanism.export_block(handle))
    mechanism.free(handle)
    token = mechanism.export_block(imported)
    peer = Peer("VirtualMemory")
    peer.call("import", token)
    mechanism.free(imported)
    assert count_charged_blocks() == 1
    peer.exit()
    assert count_charged_blocks() == 0


@contextlib.contextmanager
def run_in_forked_child(function):
    """The child has called `function` on entry, and has exited afterwards."""
    parent_end, child_end = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        try:
            parent_end.close()
            function()
            child_end.send(b"1")
            child_end.recv(1)
        finally:
            os._exit(0)
    child_end.close()
    assert parent_end.recv(1) == b"1"
    yield
    parent_end.close()
    os.waitpid(pid, 0)


@check()
def a_forked_child_has_only_its_own_imports():
    mechanism = Ipc()
    block = mechanism.allocate()
    token = mechanism.export_block(block)
    close = mechanism.import_block(token)
    mechanism.free(block)
    with run_in_forked_child(close):
        assert count_charged_blocks() == 1
    with run_in_forked_child(lambda: mechanism.import_block(token)):
        assert (close(), count_charged_blocks()) == (0, 1)
    assert count_charged_blocks() == 0
