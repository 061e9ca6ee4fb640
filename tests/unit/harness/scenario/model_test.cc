// Tests the model built from valid input, and that the key specs, parser and docs are consistent.
#include <set>
#include <utility>

#include "fixture.h"
#include "harness/scenario/loader/includes.h"
#include "harness/scenario/loader/scenario_builder.h"
#include "harness/scenario/schema/json_schema.h"
#include "harness/scenario/schema/reference.h"

namespace quotarig::scenario {
namespace {

using namespace std::chrono_literals;
using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::StartsWith;

Scenario LoadEveryKeyScenario() { return ReadScenarios({kEveryKeyPath}, {}).at(0); }

TEST_F(ReaderTest, AppliesDefaults) {
  const Scenario loaded = ReadScenario(
      kOnePod +
      "[[pod.process]]\ncommand = ['a']\n"
      "[[pod]]\nname = 'q'\nprocess = [{command = ['./b', './c']}, {command = ['d']}]");
  EXPECT_EQ(loaded.name, "s");
  EXPECT_EQ(loaded.directory, GetWorkingDirectory());
  EXPECT_THAT(loaded.cluster, FieldsAre("binpack", "spread", "hami", false, std::nullopt,
                                        std::nullopt, std::nullopt));
  ASSERT_THAT(CollectNames(loaded.nodes), ElementsAre("n0"));
  EXPECT_THAT(loaded.nodes[0].gpus,
              ElementsAre(FieldsAre("n0-gpu0", "mi300x", "AMD Instinct MI300X", 0, 10, 196592, 304,
                                    0, true, 1, FieldsAre(0, 5, 0, 0), 0, 0, _, true)));
  EXPECT_THAT(CollectNames(loaded.pods[0].containers), ElementsAre("main"));
  EXPECT_THAT(loaded.pods[0].containers[0].limits,
              FieldsAre(0, std::nullopt, std::nullopt, std::nullopt));
  EXPECT_THAT(CollectNames(loaded.pods[0].containers[0].processes), ElementsAre("main"));
  EXPECT_THAT(loaded.pods[0].containers[0].processes[0].command, ElementsAre("a"));
  EXPECT_THAT(CollectNames(loaded.pods[1].containers[0].processes), ElementsAre("p0", "p1"));
  EXPECT_THAT(loaded.pods[1].containers[0].processes[0].command,
              ElementsAre(GetWorkingDirectory() + "/b", "./c"));
}

TEST_F(ReaderTest, ReadsClusterNodesAndKernels) {
  const Scenario loaded = LoadEveryKeyScenario();
  EXPECT_EQ(loaded.description, "Every key");
  EXPECT_THAT(loaded.tags, ElementsAre("memory", "größe"));
  EXPECT_EQ(loaded.duration, 90s);
  EXPECT_THAT(loaded.cluster,
              FieldsAre("spread", "numa,binpack", "hami", false, 500000, 900, 50us));
  ASSERT_THAT(CollectNames(loaded.nodes), ElementsAre("big-0", "big-1", "real"));
  const Node& big = loaded.nodes[1];
  EXPECT_EQ(big.overcommit, 1.5);
  EXPECT_EQ(big.gpus.at(3).numa, 0);
  EXPECT_THAT(big.gpus.at(4), FieldsAre("big-1-gpu4", _, _, 4, _, _, _, 1, true, 1,
                                        FieldsAre(0, 0x85, 0, 0), 0xe0, 3, _, true));
  EXPECT_THAT(big.rocm, FieldsAre(7, 13, testing::_));
  EXPECT_THAT(big.daemons, ElementsAre(FieldsAre(_, "monitor", 5ms, StringMap{{"LEVEL", "debug"}},
                                                 ElementsAre("monitor", "--all"), _)));
  EXPECT_THAT(loaded.nodes[2].gpus, ElementsAre(FieldsAre("a", "mi300x", _, 3, 4, 1000, 38, 1, true,
                                                          1, FieldsAre(0, 5, 0, 0), _, 0, _, true),
                                                FieldsAre("b", "", "amd-gpu", 0, 0, 0, 0, 0, false,
                                                          1, _, _, 0, _, true)));
  EXPECT_THAT(loaded.kernels,
              ElementsAre(FieldsAre(_, "scan", 1ms, 1, std::nullopt, std::nullopt, ""),
                          FieldsAre(_, "gemm", 2ms, 0.25, 608U, 1.5, "Cijk_*")));
}

TEST_F(ReaderTest, AssignsUniquePciAddressToEachRegisteredGpu) {
  std::string devices;
  for (int id = 0; const auto& [cus, address] : {std::pair(304, ""),
                                                 {152, ""},
                                                 {152, ""},
                                                 {152, ""},
                                                 {38, "0000:25:00.0"},
                                                 {38, "0000:25:00.0"}}) {
    devices += R"(,{"type": "MI300X", "id": "g)" + std::to_string(id++) + R"(", "devcore": )" +
               std::to_string(cus) + R"(, "custominfo": {"pciBDF": ")" + address + "\"}}";
  }
  const Scenario loaded =
      ReadScenario(kOnePod + "[[node]]\nregister = '[" + devices.substr(1) + "]'");
  const auto has_pci_address = [](int bus, int function) {
    return testing::Field(&Gpu::pci, FieldsAre(0, bus, 0, function));
  };
  EXPECT_THAT(
      loaded.nodes.at(0).gpus,
      ElementsAre(has_pci_address(5, 0), has_pci_address(0x45, 0), has_pci_address(0x45, 1),
                  has_pci_address(0x65, 0), has_pci_address(0x25, 0), has_pci_address(0x25, 1)));
}

TEST_F(ReaderTest, ReadsPods) {
  const Scenario loaded = LoadEveryKeyScenario();
  ASSERT_THAT(CollectNames(loaded.pods), ElementsAre("trainer-0", "trainer-1", "server", "web"));
  EXPECT_EQ(loaded.pods[1].smi, SmiAccess::kFailing);
  EXPECT_EQ(loaded.pods[2].smi, SmiAccess::kStuck);
  const Pod& trainer = loaded.pods[1];
  EXPECT_EQ(trainer.start, kStartTime + 1s);
  EXPECT_EQ(trainer.stop, kStartTime + 80s);
  EXPECT_EQ(trainer.compute, ComputeMode::kMask);
  EXPECT_EQ(trainer.cus.value_or(CuMask()).count(), 9);
  EXPECT_EQ(trainer.annotations, (StringMap{{"amd.com/use-gputype", "MI300X"}}));
  EXPECT_THAT(trainer.containers.at(0).limits, FieldsAre(2, 16384, 25, 50));
  ASSERT_THAT(CollectNames(trainer.containers[0].processes),
              ElementsAre("rank-0", "rank-1", "rank-2"));
  EXPECT_THAT(trainer.containers[0].processes[2],
              FieldsAre(FieldsAre(kEveryKeyPath, 69), _, 2s, StringMap{{"B", "process"}}, _, _));

  const Pod& server = loaded.pods[2];
  EXPECT_EQ(server.compute, ComputeMode::kTime);
  ASSERT_THAT(CollectNames(server.containers), ElementsAre("setup", "app"));
  EXPECT_TRUE(server.containers[0].init);
  EXPECT_EQ(server.containers[1].env, (StringMap{{"A", "container"}, {"C", "pod"}}));
  EXPECT_EQ(server.containers[1].processes.at(0).command.at(2), "echo ${HOME} 25");
}

TEST_F(ReaderTest, ReadsSteps) {
  const Scenario loaded = LoadEveryKeyScenario();
  const Steps& steps = loaded.pods[0].containers[0].processes[0].steps;
  ASSERT_EQ(steps.size(), 16U);
  EXPECT_THAT(get<Call>(steps[0].action),
              FieldsAre(RuntimeFunction::kMalloc, GiB(12), "weights", _));
  EXPECT_EQ(steps[0].gpu, 1);
  EXPECT_THAT(steps[1].expect, ElementsAre(0, 2));
  EXPECT_THAT(get<Call>(steps[2].action).returns,
              ElementsAre(FieldsAre(ReturnKey::kTotal, GiB(16).count(), 0U),
                          FieldsAre(ReturnKey::kFree, GiB(4).count(), MiB(8).count())));
  EXPECT_THAT(get<Launch>(steps[3].action),
              FieldsAre(1, 2ms, 608U, FieldsAre(_, 5s), 1, "side",
                        FieldsAre(Priority::kHigh, testing::IsEmpty()), true));
  EXPECT_THAT(get<Launch>(steps[4].action),
              FieldsAre(1, 50us, 4U, FieldsAre(7, std::nullopt), 16, "",
                        FieldsAre(std::nullopt, ElementsAre(0xffU, 2U)), false));
  EXPECT_THAT(get<Copy>(steps[5].action), FieldsAre("weights", Copy::Destination::kHost));
  EXPECT_THAT(get<Play>(steps[6].action),
              FieldsAre(0, FieldsAre(_, 10s), 50ms, Play::Arrival::kPoisson));
  EXPECT_EQ(get<Sleep>(get<Fork>(steps[7].action).steps.at(0).action).time, 1s);
  EXPECT_EQ(get<Parallel>(steps[8].action).branches.size(), 2U);
  EXPECT_EQ(get<Call>(steps[9].action).block, "weights");
  EXPECT_EQ(loaded.step_count, 23);
  EXPECT_EQ(steps[12].id, 18);
  // Two pods of three processes, each with two branches, one of them through a sequence.
  EXPECT_THAT(loaded.barriers, ElementsAre(FieldsAre("go", 12)));
}

TEST_F(ReaderTest, ReadsEventsAndExpectations) {
  const Scenario loaded = LoadEveryKeyScenario();
  EXPECT_EQ(loaded.events.at(0).at, kStartTime + 4s);
  EXPECT_EQ(loaded.events[0].target, "trainer-*/rank-1");
  EXPECT_THAT(loaded.events[0].processes, ElementsAre(FieldsAre(0, 0, 1), FieldsAre(1, 0, 1)));
  EXPECT_THAT(loaded.events.at(2),
              FieldsAre(_, _, _, _, EventKind::kFail, _, _, _, _, "hipMalloc", 2, 2, _, _));
  EXPECT_EQ(loaded.events.at(4).duration, 2s);
  EXPECT_EQ(loaded.events.at(6).gpus.size(), 16U);
  const std::vector<Expectation>& checks = loaded.expectations;
  ASSERT_EQ(checks.size(), 5U);
  EXPECT_THAT(checks[0], FieldsAre(_, "trainer-0 on big-0-gpu7",
                                   testing::Optional(FieldsAre(0, std::nullopt, std::nullopt)),
                                   "big-0-gpu7", std::nullopt, Metric::kShare, std::nullopt,
                                   std::nullopt, kStartTime + 5s, kStartTime + 20s, 1s,
                                   FieldsAre(20, 30), _, _, testing::Optional(FieldsAre(15, 35))));
  EXPECT_EQ(checks[2].subject, "big-1");
  EXPECT_EQ(checks[2].node, 1);
  EXPECT_EQ(checks[2].at, kStartTime + 3s);
  EXPECT_EQ(checks[2].equals, Value(1.5 * (1 << 30)));
  EXPECT_EQ(checks[3].sequence, 0);
  EXPECT_EQ(checks[3].bounds.max, 0.02);
  EXPECT_THAT(checks[4].pod, testing::Optional(FieldsAre(2, 1, std::nullopt)));
  EXPECT_EQ(checks[4].contains, "25");
}

TEST_F(ReaderTest, NormalizesExpectedValues) {
  const std::pair<const char*, Value> cases[] = {
      {"'PHASE'\nequals = 'pending'", "Pending"},
      {"'reasons'\nequals = ['cardnothealth']", std::vector<std::string>{"CardNotHealth"}},
      {"'cu_list'\nequals = '3, 0-2;8,9'", "0-3;8-9"},
      {"'memory_mib'\nequals = '16Gi'", 16384.0},
      {"'share'\nequals = '12.5 %'", 12.5},
      {"'runtime_s'\nequals = 1.5", 1.5},
      {"'runtime_s'\nequals = '1m'", 60.0},
      {"'interposer_loaded'\nequals = 'False'", false}};
  for (const auto& [text, value] : cases) {
    EXPECT_EQ(
        ReadScenario(kOnePod + "[[expect]]\npod = 'p'\nmetric = " + text).expectations.at(0).equals,
        value)
        << text;
  }
}

TEST_F(ReaderTest, ResolvesAddresses) {
  const std::string pods = R"(format = 1
    [[pod]]
    name = "one"
    process = [{ name = "main", command = ["a"] }, { name = "b", command = ["a"] }]
    [[pod]]
    name = "o*"
    container = [{ name = "x", process = [{ name = "y", command = ["a"] }] },
                 { name = "z", process = [{ name = "y", command = ["a"] }, { name = "x", command = ["a"] }] }]
    [[expect]]
    min = 1
  )";
  const auto list_subjects = [&](const std::string& address,
                                 const std::string& metric = "kernels") {
    const std::string text = pods + "pod = '" + address + "'\nmetric = '" + metric + "'";
    std::string joined;
    for (const auto& check : ReadScenario(text).expectations) {
      joined += check.subject + (check.pod.value_or(PodAddress()).process ? "(process) " : " ");
    }
    return joined;
  };
  EXPECT_EQ(list_subjects("*"), "one o* ");
  EXPECT_EQ(list_subjects("o*"), "o* ");
  EXPECT_EQ(list_subjects("one/*"), "one/main(process) one/b(process) ");
  EXPECT_EQ(list_subjects("one/main", "cus"), "one/main ");
  EXPECT_EQ(list_subjects("o*/x"), "o*/x ");
  EXPECT_EQ(list_subjects("o*/y"), "o*/x/y(process) o*/z/y(process) ");
  EXPECT_EQ(list_subjects("*/z/x"), "o*/z/x(process) ");
}

TEST_F(ReaderTest, ParsesSizeAndDurationSpellings) {
  const auto read_value = [](const char* text, auto getter) {
    const DocumentNode item{Origin::FromName("test"), DocumentNode::Kind::kString, "", text};
    return (FieldValue(item, "it").*getter)();
  };
  const std::pair<const char*, Bytes> sizes[] = {
      {"0", Bytes()},           {"16Gi", GiB(16)},     {" 16 gib ", GiB(16)},
      {"16\u00a0GiB", GiB(16)}, {"1.5GiB", MiB(1536)}, {"2GB", Bytes(2'000'000'000)},
      {"1e3", Bytes(1000)},     {"0.1kB", Bytes(100)}, {"18446744073709551615", Bytes(UINT64_MAX)}};
  for (const auto& [text, size] : sizes)
    EXPECT_EQ(read_value(text, &FieldValue::AsSize), size) << text;

  const std::pair<const char*, Duration> times[] = {
      {"0", 0s},       {"1m30s", 90s},      {"1H 2 min", 62min},
      {"50us", 50us},  {"50\u00b5s", 50us}, {"50\u03bcs", 50us},
      {"0.1S", 100ms}, {".5ms", 500us},     {"8759h1ns", 8759h + 1ns}};
  for (const auto& [text, time] : times)
    EXPECT_EQ(read_value(text, &FieldValue::AsDuration), time) << text;

  const std::pair<const char*, int> amounts[] = {
      {"16384", 16384}, {"16Gi", 16384}, {"512 MiB", 512}, {"16k", 16000}};
  for (const auto& [text, mib] : amounts)
    EXPECT_EQ(read_value(text, &FieldValue::AsMebibytes), mib) << text;
}

TEST_F(ReaderTest, AcceptsQuotedNumbersAndCaseInsensitiveKeywords) {
  const Scenario loaded = ReadScenario(R"(format = "1"
    cluster = { gpu_policy = "NUMA, Spread", compute = "None" }
    node = [{ model = "MI300X", gpus = "2" }]
    [[pod]]
    name = 7
    limits = { "amd.com/gpu" = "2", "amd.com/gpumem" = 0, "amd.com/gpucores" = "50%", "rdma/hca" = 1 }
    env = { N = 3, ON = true }
    process = [{ steps = [{ call = "HIPINIT", expect = "hiperrornodevice" }] }])");
  EXPECT_EQ(loaded.cluster.gpu_policy, "numa,spread");
  EXPECT_EQ(loaded.nodes[0].gpus.size(), 2U);
  EXPECT_EQ(loaded.pods[0].compute, ComputeMode::kNone);
  const Container& container = loaded.pods[0].containers[0];
  EXPECT_THAT(container.limits, FieldsAre(2, std::nullopt, 50, std::nullopt));
  EXPECT_EQ(container.env, (StringMap{{"N", "3"}, {"ON", "true"}}));
  EXPECT_THAT(container.processes[0].steps[0].expect, ElementsAre(100));
}

TEST_F(ReaderTest, ReadsLargeCluster) {
  const Scenario loaded = ReadScenario(kOnePod + R"(replicas = 10000
    limits = { "amd.com/gpu" = 1 }
    process = [{ steps = [{ barrier = "all" }] }]
    [[node]]
    replicas = 1000
    gpus = 8
    [[expect]]
    pod = "p-*"
    metric = "phase"
    equals = "Succeeded")");
  EXPECT_EQ(loaded.nodes.back().gpus.back().id, "n0-999-gpu7");
  EXPECT_EQ(loaded.expectations.back().subject, "p-9999");
  EXPECT_EQ(loaded.barriers.at(0).party_count, 10000);
}

using VisitedKeys = std::set<std::pair<TableId, std::string_view>>;

// Replaces each value under `item` in turn with a date, which no key accepts. Only the getters
// check types, so this fails for any key that the reader never reads.
void CorruptEachKey(DocumentNode& item, TableId id, const std::function<void()>& build,
                    VisitedKeys& visited) {
  for (DocumentNode& child : item.children) {
    const KeySpec* key = GetTableSpec(id).Find(child.key);
    if (key == nullptr) continue;
    const DocumentNode original =
        std::exchange(child, {Origin::FromName("corrupted"), DocumentNode::Kind::kDate, child.key});
    EXPECT_THAT(CaptureInputError(build), StartsWith("corrupted: ")) << key->name;
    child = original;
    visited.emplace(id, key->name);

    if (key->type == KeyType::kTable) CorruptEachKey(child, key->table, build, visited);
    for (DocumentNode& inner : child.children) {
      if (key->type == KeyType::kSteps)
        CorruptEachKey(inner, Table::FromStep(inner).id(), build, visited);
      if (key->type == KeyType::kTables || key->type == KeyType::kNamedTables) {
        CorruptEachKey(inner, key->table, build, visited);
      }
    }
  }
}

TEST_F(ReaderTest, ReadsEverySpecifiedKey) {
  FileStore files;
  DocumentNode root = LoadToml(kEveryKeyPath, files);
  const auto build = [&] {
    CheckFormat(root);
    std::vector<MatrixOverride> no_overrides;
    const Matrix matrix(*root.Find("matrix"), no_overrides);
    const MatrixCell cell = matrix[0];
    ExpansionLimit expansion_limit;
    BuildScenario(IncludeResolver(files).Collect(root, &cell, expansion_limit), files,
                  expansion_limit);
  };
  ASSERT_EQ(CaptureInputError(build), "(accepted)");
  VisitedKeys visited;
  CorruptEachKey(root, TableId::kScenario, build, visited);
  for (const TableSpec& table : GetTableSpecs()) {
    EXPECT_EQ(&GetTableSpec(table.id), &table) << table.name << " is out of order";
    if (table.id >= TableId::kKnownFailures) continue;
    for (const KeySpec& key : table.keys) {
      EXPECT_TRUE(visited.contains({table.id, key.name}))
          << kEveryKeyPath << " lacks " << key.name << " in " << table.title;
    }
  }
}

TEST_F(ReaderTest, CommittedDocsMatchGeneratedDocs) {
  constexpr char kStaleHint[] = " is stale; run: cmake --build build --target scenario_docs";
  EXPECT_TRUE(os::ReadFile(SOURCE_DIR "/docs/reference/scenario.schema.json") ==
              GenerateJsonSchema())
      << "docs/reference/scenario.schema.json" << kStaleHint;
  EXPECT_TRUE(os::ReadFile(SOURCE_DIR "/docs/reference/scenario-reference.md") ==
              GenerateReferencePage())
      << "docs/reference/scenario-reference.md" << kStaleHint;
}

}  // namespace
}  // namespace quotarig::scenario
