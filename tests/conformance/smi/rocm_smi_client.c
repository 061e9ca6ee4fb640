// Prints each HIP device's properties through rocm_smi, with the calls that XLA makes, then checks
// that a forked child can still query the library.
#include <hip/hip_runtime_api.h>
#include <rocm_smi/rocm_smi.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../e2e/programs/require.h"

#define SMI(call) REQUIRE((call) == RSMI_STATUS_SUCCESS)

static uint32_t FindSmiIndex(int device, uint32_t count) {
  char expected_address[32];
  REQUIRE(hipDeviceGetPCIBusId(expected_address, sizeof expected_address, device) == hipSuccess);
  for (uint32_t index = 0;; ++index) {
    REQUIRE(index < count);
    uint64_t id = 0;
    SMI(rsmi_dev_pci_id_get(index, &id));
    char address[32];
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", (unsigned)(id >> 32),
             (unsigned)(id >> 8 & 0xFF), (unsigned)(id >> 3 & 0x1F), (unsigned)(id & 7));
    if (strcmp(address, expected_address) == 0) return index;
  }
}

static void PrintDevice(uint32_t index, uint32_t count) {
  struct {
    rsmi_gpu_metrics_t metrics;
    uint64_t guard;
  } guarded = {0};
  SMI(rsmi_dev_gpu_metrics_info_get(index, &guarded.metrics));
  REQUIRE(guarded.guard == 0);
  uint64_t hive = 0;
  SMI(rsmi_dev_xgmi_hive_id_get(index, &hive));
  printf("%u: %d MT/s x%d, peers", index, guarded.metrics.pcie_link_speed * 100,
         guarded.metrics.pcie_link_width);
  for (uint32_t other = 0; other < count; ++other) {
    if (other == index) continue;
    uint64_t hops = 0;
    uint64_t other_hive = 0;
    RSMI_IO_LINK_TYPE type = RSMI_IOLINK_TYPE_UNDEFINED;
    SMI(rsmi_topo_get_link_type(index, other, &hops, &type));
    SMI(rsmi_dev_xgmi_hive_id_get(other, &other_hive));
    REQUIRE((type == RSMI_IOLINK_TYPE_XGMI) == (hive == other_hive));
    if (type == RSMI_IOLINK_TYPE_XGMI) printf(" %u", other);
  }
  puts("");
}

static uint64_t GetUsedMemory(uint32_t index) {
  uint64_t used = 0;
  SMI(rsmi_dev_memory_usage_get(index, RSMI_MEM_TYPE_VRAM, &used));
  return used;
}

int main(void) {
  uint32_t count = 0;
  int devices = 0;
  SMI(rsmi_init(0));
  SMI(rsmi_num_monitor_devices(&count));
  REQUIRE(hipGetDeviceCount(&devices) == hipSuccess && devices == (int)count);
  for (int device = 0; device < devices; ++device) PrintDevice(FindSmiIndex(device, count), count);

  const uint32_t first = FindSmiIndex(0, count);
  void* block = NULL;
  REQUIRE(hipMalloc(&block, 512 * kMiB) == hipSuccess);
  const uint64_t used = GetUsedMemory(first);
  REQUIRE(used >= 512 * kMiB && used < 520 * kMiB);
  fflush(stdout);
  if (fork() == 0) _exit(GetUsedMemory(first) != used);
  int status = -1;
  REQUIRE(wait(&status) > 0 && status == 0);
  return 0;
}
