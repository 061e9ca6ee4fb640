#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "abi/hsa.h"
#include "hsa_fixture.h"

// ROCm 5.2's headers lack the virtual memory API, so these calls use the declarations in abi/.
#define VMEM(name, ...)                                                                \
  static_cast<hsa_status_t>(reinterpret_cast<quotarig::hsa::fn::hsa_amd_vmem_##name*>( \
      dlsym(RTLD_DEFAULT, "hsa_amd_vmem_" #name))(__VA_ARGS__))

namespace {

using quotarig::hsa::Permission;
using quotarig::hsa::VmemHandle;

char* AllocateMemory(hsa_agent_t agent, size_t size) {
  void* block = nullptr;
  HSA_OK(hsa_amd_memory_pool_allocate(GetFirstPool(agent), size, 0, &block));
  return static_cast<char*>(block);
}

VmemHandle CreateVmemHandle(hsa_agent_t agent, size_t size) {
  VmemHandle handle{};
  HSA_OK(VMEM(handle_create, {GetFirstPool(agent).handle}, size, 0, 0, &handle));
  return handle;
}

char* ReserveRange(size_t size) {
  void* range = nullptr;
  HSA_OK(VMEM(address_reserve, &range, size, 0, 0));
  return static_cast<char*>(range);
}

void WriteDeviceText(char* device, const char* text) {
  HSA_OK(hsa_memory_copy(device, text, std::strlen(text)));
}

std::string ReadDeviceText(const char* device, size_t size) {
  std::string text(size, '?');
  HSA_OK(hsa_memory_copy(text.data(), device, size));
  return text;
}

size_t CountResidentBytes(char* start, size_t size) {
  std::vector<unsigned char> pages(size / 4096);
  EXPECT_EQ(mincore(start, size, pages.data()), 0);
  return std::ranges::count(pages, 1) * 4096;
}

TEST_F(Hsa, RegionsMatchPoolsAndGpuListsKernargRegion) {
  std::vector<hsa_region_t> regions;
  HSA_OK(hsa_agent_iterate_regions(gpu_, AppendToList, &regions));
  size_t size = 0;
  HSA_OK(hsa_region_get_info(regions.at(0), HSA_REGION_INFO_SIZE, &size));
  EXPECT_EQ(size, GetAvailableMemory(gpu_));
  void* block = nullptr;
  HSA_OK(hsa_memory_allocate(regions[0], kGiB, &block));
  EXPECT_EQ(GetAvailableMemory(gpu_), size - kGiB);
  HSA_OK(hsa_memory_free(block));
  EXPECT_TRUE(std::ranges::any_of(regions, [](hsa_region_t region) {
    uint32_t flags = 0;
    HSA_OK(hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags));
    return (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) != 0;
  }));
}

TEST_F(Hsa, RectangularCopyWritesOnlyRequestedRange) {
  char* block = AllocateMemory(gpu_, 32);
  WriteDeviceText(block, "................................");
  char letters[] = "abcdefghijklmnop";
  const hsa_pitched_ptr_t from{letters, 4, 8}, to{block, 8, 16};
  const hsa_dim3_t from_offset{1, 0, 0}, to_offset{5, 0, 0}, range{3, 2, 2}, too_wide{4, 2, 2};
  const hsa_signal_t done = CreateSignal();
  const auto copy = [&](const hsa_dim3_t& extent) {
    return hsa_amd_memory_async_copy_rect(&to, &to_offset, &from, &from_offset, &extent, gpu_,
                                          hsaHostToDevice, 0, nullptr, done);
  };
  EXPECT_EQ(copy(too_wide), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  HSA_OK(copy(range));
  ASSERT_TRUE(WaitForZero(done));
  EXPECT_EQ(ReadDeviceText(block, 32), ".....bcd.....fgh.....jkl.....nop");
}

TEST_F(Hsa, VmemHandleIsChargedUntilReleasedAndUnmapped) {
  const uint64_t before = GetAvailableMemory(gpu_);
  char* range = ReserveRange(2 * kGiB);
  EXPECT_EQ(GetAvailableMemory(gpu_), before);
  const VmemHandle handle = CreateVmemHandle(gpu_, kGiB);
  HSA_OK(VMEM(map, range, kGiB, 0, handle, 0));
  EXPECT_EQ(VMEM(map, range + kMiB, kGiB, 0, handle, 0), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(VMEM(address_free, range, 2 * kGiB), HSA_STATUS_ERROR_RESOURCE_FREE);
  EXPECT_EQ(hsa_amd_memory_pool_free(range), HSA_STATUS_ERROR_INVALID_ALLOCATION);

  const quotarig::hsa::MemoryAccess access{Permission::kRead, {gpu_.handle}};
  Permission permission = Permission::kNone;
  EXPECT_EQ(VMEM(set_access, range, 2 * kGiB, &access, 1), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  HSA_OK(VMEM(set_access, range, kGiB, &access, 1));
  HSA_OK(VMEM(get_access, range + 5, &permission, {gpu_.handle}));
  EXPECT_EQ(permission, Permission::kRead);

  VmemHandle retained{};
  HSA_OK(VMEM(handle_release, handle));
  HSA_OK(VMEM(retain_alloc_handle, &retained, range));
  HSA_OK(VMEM(unmap, range, kGiB));
  EXPECT_EQ(GetAvailableMemory(gpu_), before - kGiB);
  HSA_OK(VMEM(handle_release, retained));
  EXPECT_EQ(GetAvailableMemory(gpu_), before);
  EXPECT_EQ(VMEM(handle_release, retained), HSA_STATUS_ERROR_INVALID_ALLOCATION);
  HSA_OK(VMEM(address_free, range, 2 * kGiB));
}

TEST_F(Hsa, VmemContentsPersistAcrossRemapping) {
  constexpr size_t kSize = 40 * kMiB;
  char* range = ReserveRange(3 * kSize);
  const VmemHandle first = CreateVmemHandle(gpu_, kSize), second = CreateVmemHandle(gpu_, kSize);
  HSA_OK(VMEM(map, range, kSize, 0, first, 0));
  HSA_OK(VMEM(map, range + kSize, kSize, 0, second, 0));
  HSA_OK(hsa_amd_memory_fill(range, 0x2e2e2e2e, kSize / 2));
  WriteDeviceText(range + kSize - 2, "left");
  EXPECT_EQ(hsa_memory_copy(range + 2 * kSize - 2, "past", 4), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  HSA_OK(VMEM(unmap, range, kSize));
  EXPECT_EQ(hsa_memory_copy(range, "gone", 4), HSA_STATUS_ERROR_INVALID_ARGUMENT);
  HSA_OK(VMEM(map, range + 2 * kSize, kSize, 0, first, 0));
  EXPECT_EQ(ReadDeviceText(range + 3 * kSize - 4, 4), "..le");
  HSA_OK(VMEM(map, range, kSize, 0, second, 0));  // now at two addresses
  WriteDeviceText(range + 2, "!");
  EXPECT_EQ(ReadDeviceText(range + kSize, 4), "ft!.");
}

TEST_F(Hsa, ChildProcessImportsVmemHandleFromDescriptor) {
  char* range = ReserveRange(2 * kMiB);
  const VmemHandle handle = CreateVmemHandle(gpu_, kMiB);
  HSA_OK(VMEM(map, range, kMiB, 0, handle, 0));
  WriteDeviceText(range, "ping");
  int descriptor = -1;
  HSA_OK(VMEM(export_shareable_handle, &descriptor, handle, 0));
  const uint64_t available = GetAvailableMemory(gpu_);
  RunInChild([&] {
    VmemHandle imported{};
    EXPECT_EQ(VMEM(import_shareable_handle, -1, &imported),
              HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
    HSA_OK(VMEM(import_shareable_handle, descriptor, &imported));
    HSA_OK(VMEM(map, range + kMiB, kMiB, 0, imported, 0));
    EXPECT_EQ(GetAvailableMemory(gpu_), available);
    WriteDeviceText(range + kMiB + 1, "o");
  });
  EXPECT_EQ(ReadDeviceText(range, 4), "pong");
  close(descriptor);
}

TEST_F(Hsa, IpcBlockIsChargedOnceAndOutlivesExporter) {
  const uint64_t before = GetAvailableMemory(gpu_);
  int sockets[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
  hsa_amd_ipc_memory_t handle{};
  std::thread exporter([&] {
    RunInChild([&] {
      char* block = AllocateMemory(gpu_, kGiB);
      WriteDeviceText(block + kGiB / 2, "kept");
      HSA_OK(hsa_amd_ipc_memory_create(block, kGiB, &handle));
      EXPECT_EQ(write(sockets[0], &handle, sizeof handle), sizeof handle);
      EXPECT_EQ(read(sockets[0], &handle, 1), 1);
    });
  });
  EXPECT_EQ(read(sockets[1], &handle, sizeof handle), sizeof handle);
  void* attached = nullptr;
  HSA_OK(hsa_amd_ipc_memory_attach(&handle, kGiB, 1, &gpu_, &attached));
  EXPECT_EQ(GetAvailableMemory(gpu_), before - kGiB);
  EXPECT_EQ(write(sockets[1], "", 1), 1);
  exporter.join();
  EXPECT_EQ(GetAvailableMemory(gpu_), before - kGiB);

  char* copy = AllocateMemory(gpu_, kGiB);
  HSA_OK(hsa_memory_copy(copy, attached, kGiB));
  EXPECT_EQ(ReadDeviceText(copy + kGiB / 2, 4), "kept");
  HSA_OK(hsa_amd_memory_fill(attached, 0, kGiB / 4));
  EXPECT_EQ(ReadDeviceText(static_cast<char*>(attached) + kGiB / 2, 1), std::string(1, '\0'));
  EXPECT_LT(CountResidentBytes(static_cast<char*>(attached), kGiB), 8 * kMiB);
  HSA_OK(hsa_amd_memory_pool_free(copy));

  hsa_amd_ipc_memory_t corrupted = handle;
  corrupted.handle[4] ^= 1;
  EXPECT_EQ(hsa_amd_ipc_memory_attach(&corrupted, kGiB, 0, nullptr, &attached),
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
  HSA_OK(hsa_amd_ipc_memory_detach(attached));
  EXPECT_EQ(GetAvailableMemory(gpu_), before);
  EXPECT_EQ(hsa_amd_ipc_memory_attach(&handle, kGiB, 0, nullptr, &attached),
            HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

// CMake runs this suite on a GPU that has images.
using HsaImages = Hsa;
TEST_F(HsaImages, ImportCopyAndExportPreserveTexels) {
  hsa_ext_images_1_pfn_t table{};
  HSA_OK(hsa_system_get_major_extension_table(HSA_EXTENSION_IMAGES, 1, sizeof table, &table));
  const hsa_ext_image_descriptor_t descriptor{
      .geometry = HSA_EXT_IMAGE_GEOMETRY_3D,
      .width = 3,
      .height = 2,
      .depth = 2,
      .format = {HSA_EXT_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8, HSA_EXT_IMAGE_CHANNEL_ORDER_RG}};
  hsa_ext_image_data_info_t data_info{};
  hsa_ext_image_t images[2] = {};
  HSA_OK(
      table.hsa_ext_image_data_get_info(gpu_, &descriptor, HSA_ACCESS_PERMISSION_RW, &data_info));
  const hsa_ext_image_region_t full_region{{0, 0, 0}, {3, 2, 2}};
  for (hsa_ext_image_t& image : images) {
    HSA_OK(table.hsa_ext_image_create(gpu_, &descriptor, AllocateMemory(gpu_, data_info.size),
                                      HSA_ACCESS_PERMISSION_RW, &image));
    HSA_OK(table.hsa_ext_image_import(gpu_, "aabbccddeeffgghhiijjkkll", 0, 0, image, &full_region));
  }
  const hsa_dim3_t from{1, 0, 1}, to{0, 0, 0}, range{2, 2, 1};
  HSA_OK(table.hsa_ext_image_copy(gpu_, images[0], &from, images[1], &to, &range));
  char texels[25] = {};
  HSA_OK(table.hsa_ext_image_export(gpu_, images[1], texels, 0, 0, &full_region));
  EXPECT_STREQ(texels, "hhiicckkllffgghhiijjkkll");
}

}  // namespace
