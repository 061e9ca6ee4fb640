// HIP user objects: reference-counted program resources that graphs keep alive.
#include <algorithm>
#include <climits>

#include "fakes/hip/graph/graph.h"

namespace quotarig::fake_hip {
namespace {

struct UserObject {
  UserObject(void* resource, hip::HostFunction destructor) : data(resource), destroy(destructor) {}
  UserObject(const UserObject&) = delete;
  UserObject& operator=(const UserObject&) = delete;
  ~UserObject() { destroy(data); }

  void* data;
  hip::HostFunction destroy;
  uint64_t references = 0;  // held by the program; the handle is valid while nonzero
};

auto& GetUserObjectTable() { return fakes::GetForkInherited<fakes::HandleTable<UserObject>>(); }

bool IsValidReferenceCount(unsigned count) { return count > 0 && count <= INT_MAX; }

// As in ROCm, releasing more references than the program holds has no effect.
void DropReferences(UserObject& object, unsigned count) {
  if (count <= object.references && (object.references -= count) == 0) {
    GetUserObjectTable().Remove(ToAddress(&object));
  }
}

template <typename Action>
Status WithUserObject(hip::UserObject handle, unsigned count, Action action) {
  if (handle == nullptr || !IsValidReferenceCount(count)) return kErrorInvalidValue;
  const GraphLock lock;
  if (const auto object = GetUserObjectTable().Find(ToAddress(handle))) action(object);
  return kSuccess;
}

}  // namespace

extern "C" {

Status hipUserObjectCreate(hip::UserObject* handle, void* data, hip::HostFunction destroy,
                           unsigned count, unsigned flags) {
  return RunApi([&] {
    if (!handle || !destroy || !IsValidReferenceCount(count) ||
        flags != hip::kUserObjectNoDestructorSync) {
      return kErrorInvalidValue;
    }
    const auto object = std::make_shared<UserObject>(data, destroy);
    object->references = count;
    return WriteHandle(handle, GetUserObjectTable().Add(object));
  });
}

Status hipUserObjectRetain(hip::UserObject handle, unsigned count) {
  return RunApi([&] {
    return WithUserObject(handle, count, [&](const auto& object) { object->references += count; });
  });
}

Status hipUserObjectRelease(hip::UserObject handle, unsigned count) {
  return RunApi([&] {
    return WithUserObject(handle, count,
                          [&](const auto& object) { DropReferences(*object, count); });
  });
}

Status hipGraphRetainUserObject(hip::Graph graph_handle, hip::UserObject handle, unsigned count,
                                unsigned flags) {
  return RunGraphApi(graph_handle, [&](Graph& graph) {
    HIP_TRY(CheckArgument(flags <= hip::kUserObjectMove));
    return WithUserObject(handle, count, [&](const auto& object) {
      graph.user_objects.push_back({object, count});
      if (flags == hip::kUserObjectMove) DropReferences(*object, count);
    });
  });
}

Status hipGraphReleaseUserObject(hip::Graph graph_handle, hip::UserObject handle, unsigned count) {
  return RunGraphApi(graph_handle, [&](Graph& graph) {
    HIP_TRY(CheckArgument(handle != nullptr && IsValidReferenceCount(count)));
    for (Graph::UserObjectReference& reference : graph.user_objects) {
      const unsigned dropped =
          reference.object.get() == handle ? std::min(count, reference.count) : 0;
      reference.count -= dropped;
      count -= dropped;
    }
    std::erase_if(graph.user_objects,
                  [](const Graph::UserObjectReference& reference) { return reference.count == 0; });
    return kSuccess;
  });
}

}  // extern "C"
}  // namespace quotarig::fake_hip
