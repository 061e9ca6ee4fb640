#include "harness/tools/explore/test_case.h"

#include <fmt/core.h>

#include <algorithm>

#include "harness/scenario/loader/flatten.h"

namespace quotarig::explore {
namespace {

// The probe process allocates its container's memory limit minus this amount, because the runtime's
// internal allocations also count against the limit.
constexpr int kProbeHeadroomMib = 32;

using scenario::DocumentNode;
using scenario::EventKind;
using scenario::FindKey;
using scenario::GetOrCreateList;
using scenario::MakeIntegerNode;
using scenario::MakeStringNode;
using scenario::SetKey;

DocumentNode MakeTimeNode(Duration time) {
  int64_t count = time.count();
  for (const char* unit : {"ns", "us", "ms"}) {
    if (count % 1000 != 0) return MakeStringNode(fmt::format("{}{}", count, unit));
    count /= 1000;
  }
  return MakeStringNode(fmt::format("{}s", count));
}

DocumentNode MakeTableNode(
    std::initializer_list<std::pair<std::string_view, DocumentNode>> entries) {
  DocumentNode table;
  for (const auto& [key, value] : entries) SetKey(table, std::string(key), value);
  return table;
}

DocumentNode* FindByName(DocumentNode& list, const std::string& name) {
  const auto found = std::ranges::find_if(list.children, [&](const DocumentNode& table) {
    return table.Find("name") != nullptr && table.Find("name")->text == name;
  });
  return found == list.children.end() ? nullptr : &*found;
}

// Lets every allocation either succeed or fail with hipErrorOutOfMemory, so that the process
// continues in both cases.
void RelaxCallExpectations(DocumentNode& item) {
  for (DocumentNode& child : item.children) RelaxCallExpectations(child);
  const bool is_call = item.key.empty() && item.is_table() && item.Find("call") != nullptr;
  if (!is_call) return;
  scenario::EraseKey(item, "returns");
  if (item.Find("size") == nullptr) return;
  DocumentNode& statuses = GetOrCreateList(item, "expect");
  if (!statuses.is_list())
    statuses = {.kind = DocumentNode::Kind::kList, .key = "expect", .children = {statuses}};
  for (const char* status : {"hipSuccess", "hipErrorOutOfMemory"}) {
    if (std::ranges::count(statuses.children, status, &DocumentNode::text) == 0) {
      statuses.children.push_back(MakeStringNode(status));
    }
  }
}

class TestCaseBuilder {
 public:
  TestCaseBuilder(const scenario::Scenario& scenario, DocumentNode flattened,
                  const ReferenceProfile& reference_profile, const InjectedFaults& faults)
      : scenario_(scenario),
        reference_profile_(reference_profile),
        faults_(faults),
        primary_target_(reference_profile[faults.front().target_index]),
        reference_duration_(std::chrono::ceil<std::chrono::seconds>(
            GetRunDuration(reference_profile) + Duration(1))),
        file_(std::move(flattened)) {}

  TestCase Build(uint64_t seed) {
    scenario::EraseKey(file_, "expect");
    RelaxCallExpectations(file_);
    check_options_.has_kills =
        std::ranges::count(faults_, EventKind::kKill, &InjectedFault::kind) > 0;
    if (check_options_.has_kills) RemoveBarriers(file_, std::nullopt);
    // Twice the reference duration. AddEvent adds the time that each fault can cost.
    check_options_.hang_timeout = 2 * reference_duration_ + kGracePeriod;
    for (const InjectedFault& fault : faults_) AddEvent(fault);

    const bool is_pod_extended = ExtendPodLifetime();
    const Duration probe_start = reference_duration_ + check_options_.hang_timeout;
    SetKey(file_, "duration",
           MakeTimeNode(std::max(reference_duration_ + probe_start, GetLatestScheduledTime()) +
                        2 * kGracePeriod));
    if (std::ranges::none_of(scenario_.events, HaltsGpuWork)) {
      CollectMustTerminate();
      if (is_pod_extended && CanAddProbeProcess()) AddProbeProcess(probe_start);
    }
    return {std::move(file_), std::move(check_options_), seed};
  }

 private:
  // After one of these events, whether a process can finish depends on timing.
  static bool HaltsGpuWork(const scenario::Event& event) {
    return event.kind == EventKind::kHang || event.kind == EventKind::kLose ||
           event.kind == EventKind::kReset || (event.kind == EventKind::kEcc && !event.correctable);
  }

  const scenario::Pod& pod() const { return scenario_.pods[primary_target_.pod]; }
  const scenario::Container& container() const {
    return pod().containers[primary_target_.container];
  }

  // The loader rejects start and event times beyond `duration`, so `duration` must cover this time.
  Duration GetLatestScheduledTime() const {
    Instant latest = kStartTime + scenario_.duration.value_or(Duration());
    for (const scenario::Event& event : scenario_.events) latest = std::max(latest, event.at);
    const auto add = [&](Instant start, const std::vector<scenario::Process>& processes) {
      latest = std::max(latest, start);
      for (const scenario::Process& entry : processes)
        latest = std::max(latest, start + entry.start);
    };
    for (const scenario::Node& node : scenario_.nodes) add(kStartTime, node.daemons);
    for (const scenario::Pod& entry : scenario_.pods) {
      for (const scenario::Container& pod_container : entry.containers)
        add(entry.start, pod_container.processes);
    }
    return latest - kStartTime;
  }

  void AddEvent(const InjectedFault& fault) {
    const TargetProcess& target = reference_profile_[fault.target_index];
    const bool is_delay = fault.kind == EventKind::kDelay;
    DocumentNode event = MakeTableNode(
        {{"at", MakeTimeNode(fault.at - kStartTime)},
         {scenario::kEventKeys[static_cast<size_t>(fault.kind)],
          MakeStringNode(is_delay ? scenario_.pods[target.pod].name : target.address)}});
    if (fault.instruction != 0) {
      SetKey(event, "call", MakeStringNode(std::string(GetInfo(fault.function).name)));
      SetKey(event, "nth", MakeIntegerNode(fault.nth));
      SetKey(event, "instruction", MakeIntegerNode(fault.instruction));
    }
    if (is_delay) SetKey(event, "by", MakeTimeNode(fault.duration));
    if (fault.kind != EventKind::kKill) {
      const Duration length = is_delay ? reference_duration_ : fault.duration;
      SetKey(event, "for", MakeTimeNode(length));
      check_options_.hang_timeout += std::chrono::ceil<std::chrono::seconds>(length);
    }
    GetOrCreateList(file_, "event").children.push_back(std::move(event));
  }

  // Keeps the target pod alive in the extended run, while whatever was stopped in the reference run
  // still stops at the same time. Returns false if the target pod cannot be extended because it
  // comes from a manifest.
  bool ExtendPodLifetime() {
    DocumentNode* target_pod = FindByName(GetOrCreateList(file_, "pod"), pod().name);
    if (target_pod != nullptr && target_pod->Find("manifest") != nullptr) target_pod = nullptr;
    for (DocumentNode& table : GetOrCreateList(file_, "pod").children) {
      if (&table == target_pod) {
        scenario::EraseKey(table, "stop");
      } else if (scenario_.duration && table.Find("stop") == nullptr) {
        SetKey(table, "stop", MakeTimeNode(*scenario_.duration));
      }
    }
    if (target_pod == nullptr) return false;
    for (const TargetProcess& target : reference_profile_) {
      if (target.pod != primary_target_.pod ||
          target.termination_reason != run_log::TerminationReason::kStopped)
        continue;
      GetOrCreateList(file_, "event")
          .children.push_back(MakeTableNode({{"at", MakeTimeNode(target.ended - kStartTime)},
                                             {"kill", MakeStringNode(target.address)}}));
    }
    return true;
  }

  // A process that runs a command may wait for any other, so it must terminate only if it is in the
  // target pod and nothing is killed.
  void CollectMustTerminate() {
    for (const TargetProcess& target : reference_profile_) {
      const bool is_unblocked_target =
          !check_options_.has_kills && target.pod == primary_target_.pod;
      if (target.termination_reason == run_log::TerminationReason::kExited &&
          (target.has_steps || is_unblocked_target)) {
        check_options_.must_terminate.insert(target.address);
      }
    }
  }

  bool CanAddProbeProcess() const {
    const auto is_deferred_on_pod = [this](const scenario::Event& event) {
      return !event.is_immediate() && std::ranges::count(event.processes, primary_target_.pod,
                                                         &scenario::PodAddress::pod) > 0;
    };
    return primary_target_.limit_mib > kProbeHeadroomMib && !container().init &&
           UsesAllocatedLimit(container()) &&
           std::ranges::none_of(scenario_.events, is_deferred_on_pod);
  }

  void AddProbeProcess(Duration start) {
    DocumentNode* owner = FindByName(GetOrCreateList(file_, "pod"), pod().name);
    if (DocumentNode* containers = FindKey(*owner, "container")) {
      owner = FindByName(*containers, container().name);
      // An unnamed container has the name "main".
      for (DocumentNode& table : containers->children) {
        if (table.Find("name") == nullptr && container().name == "main") owner = &table;
      }
    }
    if (owner == nullptr) return;
    DocumentNode& processes = GetOrCreateList(*owner, "process");
    std::string name = "fresh";
    while (FindByName(processes, name) != nullptr) name += "er";

    DocumentNode steps{.kind = DocumentNode::Kind::kList};
    for (int gpu = 0; gpu < container().limits.gpus; ++gpu) {
      DocumentNode& step = steps.children.emplace_back(MakeTableNode(
          {{"call", MakeStringNode("hipMalloc")},
           {"size",
            MakeStringNode(fmt::format("{}MiB", primary_target_.limit_mib - kProbeHeadroomMib))},
           {"expect", MakeStringNode("hipSuccess")}}));
      if (gpu > 0) SetKey(step, "gpu", MakeIntegerNode(gpu));
    }
    processes.children.push_back(MakeTableNode(
        {{"name", MakeStringNode(name)}, {"start", MakeTimeNode(start)}, {"steps", steps}}));
    check_options_.probe_process = pod().GetContainerName(primary_target_.container) + "/" + name;
  }

  const scenario::Scenario& scenario_;
  const ReferenceProfile& reference_profile_;
  const InjectedFaults& faults_;
  const TargetProcess& primary_target_;
  const Duration reference_duration_;
  DocumentNode file_;
  CheckOptions check_options_;
};

}  // namespace

TestCase InjectFaults(const scenario::Scenario& scenario, DocumentNode flattened,
                      const ReferenceProfile& reference_profile, const InjectedFaults& faults,
                      uint64_t seed) {
  return TestCaseBuilder(scenario, std::move(flattened), reference_profile, faults).Build(seed);
}

void RemoveBarriers(DocumentNode& item, const std::optional<std::string>& name) {
  for (DocumentNode& child : item.children) RemoveBarriers(child, name);
  if (!item.is_list()) return;
  const size_t removed = std::erase_if(item.children, [&](const DocumentNode& step) {
    const DocumentNode* barrier = step.Find("barrier");
    return barrier != nullptr && name.value_or(barrier->text) == barrier->text;
  });
  if (removed > 0 && item.children.empty())
    item.children = {MakeTableNode({{"sleep", MakeTimeNode({})}})};
}

}  // namespace quotarig::explore
