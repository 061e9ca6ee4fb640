"""Generates random sequences of `call` steps for a process with two GPUs of LIMIT bytes each."""

import random
from dataclasses import dataclass

KIB, MIB = 1 << 10, 1 << 20
LIMIT = 1024 * MIB

# Each allocator, and the calls that may free its blocks.
FREE_FUNCTIONS = {
    "hipMalloc": ["hipFree", "hipFree", "hipFreeAsync"],
    "hipExtMallocWithFlags": ["hipFree"],
    "hipMallocManaged": ["hipFree"],
    "hipMallocPitch": ["hipFree"],
    "hipMemAllocPitch": ["hipFree"],
    "hipMalloc3D": ["hipFree"],
    "hipHostMalloc": ["hipHostFree"],
    "hipMallocArray": ["hipFreeArray"],
    "hipMalloc3DArray": ["hipFreeArray"],
    "hipArrayCreate": ["hipArrayDestroy"],
    "hipArray3DCreate": ["hipArrayDestroy"],
    "hipMallocAsync": ["hipFreeAsync", "hipFree"],
    "hipMallocFromPoolAsync": ["hipFreeAsync", "hipFree"],
    # AMD's HIP 6.3 crashes in a free node for a block that it could not allocate.
    "hipGraphAddMemAllocNode": ["hipFreeAsync", "hipFree"],
    "hipMemCreate": ["hipMemRelease"],
    "hsa_amd_memory_pool_allocate": ["hsa_amd_memory_pool_free"],
    "hsa_memory_allocate": ["hsa_memory_free"],
    "hsa_amd_vmem_handle_create": ["hsa_amd_vmem_handle_release"],
}
# These validate their address argument. Passing a freed handle to the others is undefined.
VALIDATING_FREE_FUNCTIONS = ["hipFree", "hsa_amd_memory_pool_free", "hsa_memory_free"]

QUERY_FUNCTIONS = {
    "hipMemGetInfo": ["total", "free"],
    "hipDeviceTotalMem": ["total"],
    "hipGetDeviceProperties": ["total"],
    "hipGetDevicePropertiesR0000": ["total"],
    "hipDeviceGetAttribute": ["total"],
    "hsa_amd_memory_pool_get_info": ["total"],
    "hsa_region_get_info": ["total"],
    "hsa_agent_get_info": ["free"],
}
OTHER_FUNCTIONS = [
    "hipSetDevice",
    "hipDeviceSynchronize",
    "hipStreamSynchronize",
    "hipMemPoolTrimTo",
    "hipDeviceGraphMemTrim",
]


@dataclass
class Block:
    name: str
    allocator: str
    gpu: int
    size: int  # estimated bytes of GPU memory


class SequenceGenerator:
    """Generates `steps`. It only estimates memory usage, enough to choose sizes near the limit."""

    def __init__(self, seed, length):
        self.random = random.Random(seed)
        self.steps = []
        self.blocks = []
        for gpu in (0, 1):
            self.add_call("hipStreamSynchronize", gpu=gpu)
        action_weights = {
            self.add_allocation: 40,
            self.add_free: 28,
            self.add_mismatched_free: 2,
            self.add_query: 16,
            self.add_other_call: 10,
            self.add_stream_creation: 2,
            self.add_device_reset: 1,
        }
        while len(self.steps) < length:
            (action,) = self.random.choices(list(action_weights), list(action_weights.values()))
            action(self.random.randrange(2))
            if self.random.random() < 0.15:
                self.add_call(self.random.choice(["hipGetLastError", "hipPeekAtLastError"]))

    def add_call(self, call, **keys):
        self.steps.append({"call": call, **keys})

    def estimate_free_bytes(self, gpu):
        return LIMIT - sum(block.size for block in self.blocks if block.gpu == gpu)

    def choose_size(self, gpu):
        free_bytes, pick = self.estimate_free_bytes(gpu), self.random.choice
        offset = pick([0, 0, 1, -1, 4 * KIB, -4 * KIB, MIB, -MIB, -2 * MIB, -8 * MIB])
        return pick(
            [
                max(free_bytes + offset, 1),
                max(free_bytes + offset, 1),
                LIMIT + offset,
                self.random.randrange(1, 600) * MIB,
                self.random.randrange(1, 300) * MIB,
                self.random.randrange(1, 4 * MIB),
            ]
        )

    def add_allocation(self, gpu):
        allocator = self.random.choice(list(FREE_FUNCTIONS))
        size = self.choose_size(gpu)
        if allocator in ("hipMemCreate", "hsa_amd_vmem_handle_create"):
            size += -size % (4 * KIB)
        if allocator == "hipMalloc" and self.random.random() < 0.2:
            size = self.random.choice([0, 1 << 62])
        name = f"b{len(self.steps)}"
        self.add_call(allocator, gpu=gpu, size=size, **{"as": name})
        uses_gpu_memory = size <= self.estimate_free_bytes(gpu) and allocator != "hipHostMalloc"
        if uses_gpu_memory or allocator == "hipMallocManaged" or self.random.random() < 0.5:
            self.blocks.append(Block(name, allocator, gpu, size if uses_gpu_memory else 0))

    def add_free(self, gpu):
        if not self.blocks:
            return
        block = self.blocks.pop(self.random.randrange(len(self.blocks)))
        if block.allocator == "hipMallocManaged":
            return self.add_managed_free(block)
        call = self.random.choice(FREE_FUNCTIONS[block.allocator])
        validates_address = call in VALIDATING_FREE_FUNCTIONS
        self.add_call(call, gpu=gpu if validates_address else block.gpu, of=block.name)
        # Double free, before the address can be reused. Not for pool blocks: the pool may still
        # own the block, and AMD's HIP would free it regardless.
        is_pooled = block.allocator.endswith(("Async", "Node"))
        if validates_address and not is_pooled and self.random.random() < 0.25:
            self.add_call(call, gpu=gpu, of=block.name)

    def add_managed_free(self, block):
        for gpu in (0, 1):
            self.add_call("hipDeviceSynchronize", gpu=gpu)
        self.add_call("hipFree", gpu=self.random.randrange(2), of=block.name)

    def add_mismatched_free(self, gpu):
        for block in self.blocks:
            if block.allocator == "hsa_amd_memory_pool_allocate":
                return self.add_call("hipFree", gpu=gpu, of=block.name)

    def add_query(self, gpu):
        call = self.random.choice(["hipMemGetInfo"] * 6 + list(QUERY_FUNCTIONS))
        self.add_call(call, gpu=gpu, returns=dict.fromkeys(QUERY_FUNCTIONS[call], 0))

    def add_other_call(self, gpu):
        self.add_call(self.random.choice(OTHER_FUNCTIONS), gpu=gpu)

    def add_stream_creation(self, gpu):
        self.add_call("hipStreamCreate", gpu=gpu)

    def add_device_reset(self, gpu):
        for block in [b for b in self.blocks if b.allocator == "hipMallocManaged"]:
            self.add_managed_free(block)
            self.blocks.remove(block)
        self.add_call("hipDeviceReset", gpu=gpu)
        self.blocks = [b for b in self.blocks if b.gpu != gpu or b.allocator.startswith("hsa_")]
