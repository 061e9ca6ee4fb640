"""ctypes wrappers of ROCm's libraries, each loaded on its first call. Sizes are in MiB."""

import ctypes as c
import os

MIB = 1 << 20
OUT_OF_MEMORY = 2
INVALID_ARGUMENT, INVALID_ALLOCATION, OUT_OF_RESOURCES = 0x1001, 0x1003, 0x1008
VISITOR = c.CFUNCTYPE(c.c_int, c.c_uint64, c.c_void_p)
Word = c.c_uint64


class Library:
    """Passes int arguments as 64 bits, which ctypes would truncate to 32."""

    def __init__(self, name):
        self.name = name
        self.loaded = None

    def load(self):
        self.loaded = self.loaded or c.CDLL(self.name)
        return self.loaded

    def __getattr__(self, function):
        if function.startswith("_"):
            raise AttributeError(function)
        call = getattr(self.load(), function)
        return lambda *words: call(*(Word(w) if isinstance(w, int) else w for w in words))

    def query(self, function, *words, ctype=Word, output_index=None):
        """Returns the output of `function`, whose pointer is passed last or at `output_index`."""
        result = ctype()
        arguments = list(words)
        arguments.insert(len(words) if output_index is None else output_index, c.byref(result))
        status = getattr(self, function)(*arguments)
        assert status == 0, f"{function} returned {status:#x}"
        return getattr(result, "value", result)

    def get_variable(self, name, ctype):
        return ctype.in_dll(self.load(), name)


class Hip(Library):
    def allocate(self, function, mib, *extra_arguments):
        """Returns the status and the address."""
        block = Word()
        return getattr(self, function)(
            c.byref(block), int(mib * MIB), *extra_arguments
        ), block.value

    def malloc(self, mib):
        return self.allocate("hipMalloc", mib)

    def malloc_managed(self, mib, flags=1):
        return self.allocate("hipMallocManaged", mib, flags)

    def get_memory_info(self):
        """Returns the free and total MiB."""
        free, total = Word(), Word()
        assert self.hipMemGetInfo(c.byref(free), c.byref(total)) == 0
        return free.value / MIB, total.value / MIB

    def get_free_mib(self):
        return self.get_memory_info()[0]

    def create_stream(self):
        return self.query("hipStreamCreate")


class Hsa(Library):
    def list_items(self, function, *owner):
        items = []
        visit = VISITOR(lambda item, _: items.append(item) or 0)
        assert getattr(self, function)(*owner, visit, None) == 0
        return items

    def list_agents(self):
        """Calls hsa_init, and returns the host agent followed by the GPUs."""
        assert self.hsa_init() == 0
        return self.list_items("hsa_iterate_agents")

    def list_gpus(self):
        return [
            a for a in self.list_agents() if self.query("hsa_agent_get_info", a, 17, ctype=c.c_int)
        ]

    def get_uuid(self, gpu):
        return self.query("hsa_agent_get_info", gpu, 0xA011, ctype=c.c_char * 64).decode()

    def get_pool(self, agent):
        return self.list_items("hsa_amd_agent_iterate_memory_pools", agent)[0]

    def get_total_mib(self, agent):
        return self.query("hsa_amd_memory_pool_get_info", self.get_pool(agent), 2) / MIB

    def get_available_mib(self, gpu):
        return self.query("hsa_agent_get_info", gpu, 0xA015) / MIB

    def allocate(self, agent, mib):
        block = Word()
        size = int(mib * MIB)
        status = self.hsa_amd_memory_pool_allocate(self.get_pool(agent), size, 0, c.byref(block))
        return status, block.value

    def create_queue(self, gpu):
        return self.query("hsa_queue_create", gpu, 64, 0, None, None, 0, 0)

    def get_cus(self, queue):
        words = (c.c_uint32 * 32)()
        assert self.hsa_amd_queue_cu_get_mask(queue, 1024, words) == 0
        return [cu for cu in range(1024) if words[cu // 32] >> cu % 32 & 1]

    def set_cus(self, queue, cus):
        return self.hsa_amd_queue_cu_set_mask(queue, 320, make_mask_words(cus))


def make_mask_words(bits):
    return (c.c_uint32 * 10).from_buffer_copy(sum(1 << bit for bit in bits).to_bytes(40, "little"))


def get_build_path(name):
    return os.path.join(os.environ.get("BUILT", ""), name)


hip = Hip("libamdhip64.so.6")
hsa = Hsa("libhsa-runtime64.so.1")
stub_hip = Hip(get_build_path("libamdhip64-stub.so"))
stub_hsa = Hsa(get_build_path("libhsa-runtime64-stub.so"))
