// Tests the memory shared by the harness and the workload program: steps, log and barriers.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <thread>

#include "harness/workload/program/workload_context.h"
#include "harness/workload/protocol/shared_memory.h"
#include "harness/workload/protocol/shared_memory_layout.h"
#include "harness/workload/protocol/step_program.h"
#include "steps.h"

namespace quotarig::workload {
namespace {

using namespace std::chrono_literals;
using namespace scenario;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::Pair;

Scenario MakeScenarioWithSequences() {
  Scenario scenario;
  scenario.barriers = {{"pair", 2}, {"four", 4}};
  scenario.sequences = {
      {"unused", {MakeStep(20, Launch{.kernel = 9})}},
      {"inner", {MakeStep(21, Launch{.kernel = 2})}},
      {"outer", {MakeStep(22, Play{.sequence = 1}), MakeStep(23, Play{.sequence = 1})}}};
  return scenario;
}

Steps MakeStepsOfEveryKind() {
  return {MakeStep(10, MakeCallAction(RuntimeFunction::kMalloc, "größe", GiB(5)), {0, 2}, 1),
          MakeStep(11, Launch{7, 3ms, 40, {6, 2s}, 5, "side", {Priority::kLow, {3, 4}}, true}),
          MakeStep(12, Fork{{MakeStep(13, Sleep{9ns})}, {{"A*"}, {{"B", "1"}}}}),
          MakeStep(14, Parallel{{{MakeStep(15, Barrier{1})},
                                 {MakeStep(16, Copy{"x", Copy::Destination::kHost})}}}),
          MakeStep(17, Play{2, {3, {}}, 50ms, Play::Arrival::kPoisson})};
}

TEST(StepProgramTest, ContainsOnlyReachableSequencesAndKernels) {
  const StepProgram program = BuildStepProgram(MakeScenarioWithSequences(), MakeStepsOfEveryKind());
  EXPECT_THAT(program.step_ids, ElementsAre(10, 11, 12, 13, 14, 15, 16, 17, 22, 23, 21));
  EXPECT_THAT(program.kernels, ElementsAre(2, 7));
  EXPECT_THAT(program.sequences[0].steps, IsEmpty());
}

TEST(StepProgramTest, RoundTripsThroughSharedMemory) {
  const Scenario scenario = MakeScenarioWithSequences();
  const RunSharedMemory run_memory(scenario, 42, 1000s);
  const ProcessSharedMemory process_memory(run_memory, MakeStepsOfEveryKind(), 7);
  const WorkloadContext context(process_memory.fds()[0], process_memory.fds()[1]);
  const StepProgram& program = context.program();
  const Steps& steps = program.steps;

  EXPECT_EQ(program.seed, 42U);
  EXPECT_EQ(program.random_stream, 7U);
  EXPECT_EQ(program.monotonic_origin, 1000s);
  EXPECT_THAT(program.barrier_party_counts, ElementsAre(2, 4));
  EXPECT_EQ(program.sequences[2].name, "outer");
  ASSERT_EQ(steps.size(), 5U);
  EXPECT_EQ(ToString(steps[0].location), "test.toml:10");
  EXPECT_EQ(steps[0].gpu, 1);
  EXPECT_EQ(steps[1].gpu, std::nullopt);
  EXPECT_THAT(steps[0].expect, ElementsAre(0, 2));
  EXPECT_THAT(std::get<Call>(steps[0].action),
              FieldsAre(RuntimeFunction::kMalloc, GiB(5), "größe", IsEmpty()));
  EXPECT_THAT(std::get<Launch>(steps[1].action),
              FieldsAre(7, 3ms, 40U, FieldsAre(6U, 2s), 5U, "side",
                        StreamOptions{Priority::kLow, {3, 4}}, true));
  EXPECT_EQ(std::get<Fork>(steps[2].action).environment.set.at("B"), "1");
  EXPECT_EQ(std::get<Sleep>(std::get<Fork>(steps[2].action).steps.at(0).action).time, 9ns);
  const std::vector<Steps>& branches = std::get<Parallel>(steps[3].action).branches;
  EXPECT_EQ(std::get<Barrier>(branches.at(0).at(0).action).barrier, 1);
  EXPECT_THAT(std::get<Copy>(branches.at(1).at(0).action),
              FieldsAre("x", Copy::Destination::kHost));
  EXPECT_THAT(std::get<Play>(steps[4].action),
              FieldsAre(2, FieldsAre(3U, std::nullopt), 50ms, Play::Arrival::kPoisson));
}

TEST(StepProgramTest, DecodeRejectsTruncatedOrTrailingBytes) {
  const std::string bytes =
      EncodeProgram(BuildStepProgram(MakeScenarioWithSequences(), MakeStepsOfEveryKind()));
  EXPECT_TRUE(DecodeProgram(bytes));
  EXPECT_FALSE(DecodeProgram(bytes + '\0'));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(DecodeProgram(bytes.substr(0, size))) << size;
  }
}

TEST(StepProgramTest, CorruptByteIsRejectedOrDecodedExactly) {
  const std::string bytes =
      EncodeProgram(BuildStepProgram(MakeScenarioWithSequences(), MakeStepsOfEveryKind()));
  for (size_t index = 0; index < bytes.size(); ++index) {
    std::string corrupt_bytes = bytes;
    corrupt_bytes[index] ^= '\xff';
    if (const std::optional<StepProgram> program = DecodeProgram(corrupt_bytes)) {
      EXPECT_EQ(EncodeProgram(*program), corrupt_bytes) << index;
    }
  }
}

TEST(StepProgramTest, DecodeRejectsOutOfRangeIndex) {
  const StepProgram valid_program =
      BuildStepProgram(MakeScenarioWithSequences(), MakeStepsOfEveryKind());
  for (const Step& step :
       {MakeStep(11, Sleep{}), MakeStep(-1, Sleep{}), MakeStep(0, Barrier{2}),
        MakeStep(0, Play{.sequence = 3}), MakeStep(0, Launch{.kernel = 9}),
        MakeStep(0, Launch{.kernel = 7, .depth = 0}),
        MakeStep(0, MakeCallAction(static_cast<RuntimeFunction>(kCalls.size())))}) {
    StepProgram program = valid_program;
    program.sequences[1].steps.push_back(MakeStep(0, Fork{{step}}));
    EXPECT_FALSE(DecodeProgram(EncodeProgram(program))) << "kind " << step.action.index();
  }
}

class SharedMemoryTest : public testing::Test {
 protected:
  run_log::Process Collect() const {
    run_log::Process process;
    process_memory_.CollectResults(process);
    return process;
  }

  // Simulates corruption by a stray pointer in the workload process.
  template <typename Value>
  void Overwrite(size_t offset, const Value& value) const {
    ASSERT_EQ(pwrite(process_memory_.fds()[0], &value, sizeof value, static_cast<off_t>(offset)),
              static_cast<ssize_t>(sizeof value));
  }

  const Scenario scenario_ = MakeScenarioWithSequences();
  const RunSharedMemory run_memory_{scenario_, 1, {}};
  const ProcessSharedMemory process_memory_{
      run_memory_, {MakeStep(30, Sleep{}), MakeStep(31, Sleep{})}, 0};
  const WorkloadContext context_{process_memory_.fds()[0], process_memory_.fds()[1]};
  const ProcessLog log_ = context_.log();
};

TEST_F(SharedMemoryTest, RejectsInvalidDescriptors) {
  const std::vector<int> fds = process_memory_.fds();
  EXPECT_THROW(WorkloadContext(-1, fds[1]), std::runtime_error);
  EXPECT_THROW(WorkloadContext(fds[0], -1), std::runtime_error);
  EXPECT_THROW(WorkloadContext(fds[1], fds[0]), std::runtime_error);
  Overwrite(offsetof(ProcessMemoryHeader, magic), kProcessMemoryMagic + 1);
  EXPECT_THROW(WorkloadContext(fds[0], fds[1]), std::runtime_error);
}

TEST_F(SharedMemoryTest, FilesCannotBeTruncated) {
  for (int fd : process_memory_.fds()) EXPECT_EQ(ftruncate(fd, 0), -1);
}

TEST_F(SharedMemoryTest, AggregatesExecutionsOfOneStep) {
  for (const uint64_t free : {50, 0, 70}) {
    StepLog run = log_.BeginStep(1);
    run.RecordReturnValue(ReturnKey::kFree, free);
    EXPECT_TRUE(run.RecordStatus(0));
  }
  EXPECT_TRUE(log_.BeginStep(1).RecordStatus(-1));
  log_.BeginStep(1).RecordError(std::string(1000, 'a'));
  log_.BeginStep(1).RecordError("later");

  EXPECT_THAT(
      Collect().steps,
      ElementsAre(Pair(31, FieldsAre(6U, ElementsAre(Pair(-1, 1U), Pair(0, 3U)),
                                     ElementsAre(Pair(ReturnKey::kFree, FieldsAre(0U, 70U))),
                                     std::string(kMaxErrorLength, 'a'), IsEmpty(), IsEmpty()))));
}

TEST_F(SharedMemoryTest, ReportsStatusAndRequestOverflow) {
  for (int status = 0; status < static_cast<int>(kMaxStatuses); ++status) {
    EXPECT_TRUE(log_.BeginStep(0).RecordStatus(status));
  }
  EXPECT_FALSE(log_.BeginStep(0).RecordStatus(100));
  EXPECT_TRUE(log_.BeginStep(0).RecordStatus(3));

  Overwrite(offsetof(ProcessMemoryHeader, requests_claimed), kMaxRequests - 1);
  EXPECT_TRUE(log_.AddRequest(1, kStartTime, kStartTime + 1s));
  EXPECT_FALSE(log_.AddRequest(2, kStartTime, kStartTime + 2s));
  Overwrite(offsetof(ProcessMemoryHeader, requests_claimed), UINT64_MAX);
  EXPECT_THAT(Collect().requests, ElementsAre(FieldsAre(1, kStartTime, kStartTime + 1s, 1U)));
}

TEST_F(SharedMemoryTest, SortsRequestsByCompletionAndSkipsInvalidEntries) {
  const RequestEntry entries[] = {{kStartTime + 1s, kStartTime + 9s, 1},
                                  {kStartTime + 1s, kStartTime + 2s, 0},  // half written
                                  {kStartTime + 1s, kStartTime + 2s, 4},  // no such sequence
                                  {kStartTime + 2s, kStartTime + 1s, 1},
                                  {kStartTime - 1s, kStartTime + 1s, 1},  // impossible times
                                  {kStartTime + 3s, kStartTime + 4s, 1},
                                  {kStartTime + 2s, kStartTime + 4s, 3}};
  Overwrite(GetRequestsOffset(2), entries);
  Overwrite(0, ProcessMemoryHeader{.slot_count = UINT64_MAX, .requests_claimed = 100});

  EXPECT_THAT(Collect().requests, ElementsAre(FieldsAre(2, kStartTime + 2s, kStartTime + 4s, 1U),
                                              FieldsAre(0, kStartTime + 3s, kStartTime + 4s, 1U),
                                              FieldsAre(0, kStartTime + 1s, kStartTime + 9s, 1U)));
}

TEST_F(SharedMemoryTest, CompactionPreservesRequestCount) {
  const RunSharedMemory run_memory(scenario_, 1, {}, run_log::RetentionPolicy(scenario_));
  ProcessSharedMemory process_memory(run_memory, {}, 0);
  const WorkloadContext context(process_memory.fds()[0], process_memory.fds()[1]);
  for (int i = 0; i < 30'000; ++i) {
    ASSERT_TRUE(context.log().AddRequest(0, kStartTime + 1ms * i, kStartTime + 1ms * (i + 1)));
    if (i % 7000 == 0) process_memory.CompactRequests();
  }
  run_log::Process process;
  process_memory.CollectResults(process);
  ASSERT_EQ(process.requests.size(), run_log::kMinRetainedEntries + 1);
  EXPECT_EQ(process.requests.back().count, 30'000 - run_log::kMinRetainedEntries);
}

TEST_F(SharedMemoryTest, SkipsPartiallyWrittenAndCorruptSlotFields) {
  const StepSlot slot{
      .start_count = 3,
      .statuses = {{StatusCounter::MakeKey(1), 0}, {77, 1}, {StatusCounter::MakeKey(2), 1000}},
      .returned = {{~uint64_t{5}, 5, 0}, {~uint64_t{6}, 5, 1}},
      .error_state = ErrorTextState::kClaimed,
      .error = "the forked ch"};
  Overwrite(sizeof(ProcessMemoryHeader), slot);
  EXPECT_THAT(Collect().steps,
              ElementsAre(Pair(30, FieldsAre(3U, ElementsAre(Pair(2, 3U)), IsEmpty(), "", IsEmpty(),
                                             IsEmpty()))));
}

TEST_F(SharedMemoryTest, BarrierBlocksAllPartiesInEveryRound) {
  constexpr int kParties = 4;
  constexpr int kRounds = 200;
  std::atomic<int> arrived = 0;
  std::atomic<int> early = 0;
  std::vector<std::thread> parties(kParties);
  for (std::thread& party : parties) {
    party = std::thread([&] {
      const ProcessSharedMemory process_memory(run_memory_, {}, 0);
      const WorkloadContext thread_context(process_memory.fds()[0], process_memory.fds()[1]);
      for (int round = 1; round <= kRounds; ++round) {
        ++arrived;
        thread_context.WaitAtBarrier(1);
        if (arrived < round * kParties) ++early;
      }
    });
  }
  for (std::thread& party : parties) party.join();
  EXPECT_EQ(early, 0);
}

}  // namespace
}  // namespace quotarig::workload
