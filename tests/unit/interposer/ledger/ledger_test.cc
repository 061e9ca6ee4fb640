#include "interposer/ledger/ledger.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "../child_process.h"
#include "../temporary_directory.h"
#include "base/random.h"
#include "interposer/support/handle_table.h"

namespace quotarig::ledger {
namespace {

using support::HandleTable;

constexpr Bytes kLimit = MiB(1024);
constexpr int kPermissionDeniedStatus = 77;  // a child's exit status if unshare or mount is denied

// Enters a new user namespace as root, and new namespaces of the CLONE_* flags in `namespaces`.
bool EnterNamespaces(int namespaces) {
  const std::string user = "0 " + std::to_string(getuid()) + " 1";
  const std::string group = "0 " + std::to_string(getgid()) + " 1";
  return unshare(CLONE_NEWUSER | namespaces) == 0 &&
         std::ofstream("/proc/self/setgroups") << "deny" << std::flush &&
         std::ofstream("/proc/self/uid_map") << user << std::flush &&
         std::ofstream("/proc/self/gid_map") << group << std::flush;
}

class LedgerTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_FALSE(ledger_.Open(path_.c_str()));
    gpu_ = ledger_.GetOrCreateAccount(7).value_or(AccountId{support::kMaxGpus});
  }

  bool Charge(int mib) { return ledger_.Charge(gpu_, MiB(mib), kLimit).is_granted; }
  void Uncharge(int mib) { ledger_.Uncharge(gpu_, MiB(mib)); }
  uint64_t GetUsedMib() { return ledger_.GetUsedBytes(gpu_).whole_mib(); }
  std::function<int()> MakeChargeAndPause(int mib) {
    return [this, mib] { return Charge(mib) ? ChildProcess::Pause() : 1; };
  }

  // Charges `mib` and exports it as `key`. Returns the block's index.
  std::optional<uint32_t> Export(uint64_t key, int mib) {
    if (!Charge(mib)) return std::nullopt;
    return ledger_.ExportBlock(key, gpu_, ToPages(MiB(mib))).block_index;
  }
  std::optional<uint32_t> Import(uint64_t key) {
    const std::optional<SharedBlock> block = ledger_.FindBlock(key);
    if (!block || !ledger_.RetainBlock(*block, kLimit).is_granted) return std::nullopt;
    return block->index;
  }
  std::function<int()> MakeImportAndPause(uint64_t key) {
    return [this, key] { return Import(key) ? ChildProcess::Pause() : 1; };
  }
  bool Release(std::optional<uint32_t> block_index) {
    if (block_index) ledger_.ReleaseBlock(*block_index);
    return block_index.has_value();
  }

  TemporaryDirectory temporary_directory_;
  std::string path_ = temporary_directory_.GetPath("ledger");
  Ledger ledger_;
  AccountId gpu_{};
};

TEST_F(LedgerTest, ChargesWholePagesUpToTheLimit) {
  EXPECT_TRUE(ledger_.Charge(gpu_, kLimit - kAllocationGranularity, kLimit).is_granted);
  EXPECT_FALSE(ledger_.Charge(gpu_, kAllocationGranularity + Bytes(1), kLimit).is_granted);
  EXPECT_TRUE(ledger_.Charge(gpu_, Bytes(1), kLimit).is_granted);
  EXPECT_FALSE(ledger_.Charge(gpu_, Bytes(1), kLimit + Bytes(1)).is_granted);
  EXPECT_FALSE(ledger_.Charge(gpu_, Bytes(UINT64_MAX), Bytes(UINT64_MAX)).is_granted);
  ledger_.Uncharge(gpu_, Bytes(1));
  EXPECT_EQ(ledger_.GetUsedBytes(gpu_), kLimit - kAllocationGranularity);
}

TEST_F(LedgerTest, EachGpuHasItsOwnAccount) {
  ASSERT_TRUE(Charge(1024));
  for (uint64_t gpu = 100; gpu < 100 + support::kMaxGpus - 1; ++gpu) {
    EXPECT_EQ(ledger_.GetUsedBytes(ledger_.GetOrCreateAccount(gpu).value_or(gpu_)), Bytes(0));
  }
  EXPECT_EQ(ledger_.GetOrCreateAccount(7), gpu_);
  EXPECT_FALSE(ledger_.GetOrCreateAccount(8));
}

TEST_F(LedgerTest, StoppedProcessesStayChargedAndZombiesDoNot) {
  ChildProcess killed(MakeChargeAndPause(600));
  ChildProcess exiting(MakeChargeAndPause(400));
  EXPECT_FALSE(Charge(25));
  killed.Kill();
  EXPECT_TRUE(Charge(624));
  exiting.Resume();
  EXPECT_EQ(GetUsedMib(), 624U);
}

TEST_F(LedgerTest, ReusedSlotStartsWithNoCharge) {
  ChildProcess(MakeChargeAndPause(600)).Kill();
  const ChildProcess next(MakeChargeAndPause(1));
  EXPECT_EQ(GetUsedMib(), 1U);
}

TEST_F(LedgerTest, SlotsOfExitedProcessesAreReused) {
  for (uint32_t i = 0; i < kSlotCount + 1; ++i) {
    ASSERT_EQ(ChildProcess([&] { return Charge(1024) ? 0 : 1; }).exit_status(), 0) << i;
  }
}

TEST_F(LedgerTest, ForkedChildIsChargedSeparately) {
  ASSERT_TRUE(Charge(500));
  ChildProcess child([&] {
    Uncharge(500);
    return Charge(600) ? 1 : MakeChargeAndPause(100)();
  });
  EXPECT_EQ(GetUsedMib(), 600U);
  child.Resume();
  EXPECT_EQ(GetUsedMib(), 500U);
}

TEST_F(LedgerTest, ChildDoesNotKeepExitedParentCharged) {
  int pipe_ends[2];
  ASSERT_EQ(pipe(pipe_ends), 0);
  const ChildProcess parent([&] {
    close(pipe_ends[1]);
    char unused_byte = 0;
    if (!Charge(600)) return 1;
    return fork() == 0 ? static_cast<int>(read(pipe_ends[0], &unused_byte, 1)) : 0;
  });
  EXPECT_EQ(parent.exit_status(), 0);
  EXPECT_EQ(GetUsedMib(), 0U);
  close(pipe_ends[0]);
  close(pipe_ends[1]);
}

TEST_F(LedgerTest, ExecReleasesAllCharges) {
  const ChildProcess child(
      [&] { return Charge(600) ? execl("/bin/sh", "sh", "-c", "kill -STOP $$", nullptr) : 1; });
  EXPECT_TRUE(child.is_paused());
  EXPECT_EQ(GetUsedMib(), 0U);
}

TEST_F(LedgerTest, ReusedPidInheritsNoCharge) {
  // Each is PID 1 in a namespace of its own.
  const auto run_as_pid_1 = [&](const std::function<int()>& body) {
    return ChildProcess([&] {
             return EnterNamespaces(CLONE_NEWPID) ? ChildProcess(body).exit_status()
                                                  : kPermissionDeniedStatus;
           })
        .exit_status();
  };
  const int first =
      run_as_pid_1([&] { return Charge(600) && ledger_.GetSlotPid(0) == 1U ? 0 : 1; });
  if (first == kPermissionDeniedStatus) GTEST_SKIP() << "no PID namespaces";
  EXPECT_EQ(first, 0);
  EXPECT_EQ(run_as_pid_1([&] { return GetUsedMib() == 0 && Charge(1024) ? 0 : 1; }), 0);
}

TEST_F(LedgerTest, ListsLiveProcessesAndTheirUsage) {
  const AccountId other = ledger_.GetOrCreateAccount(8).value_or(gpu_);
  ASSERT_FALSE(ledger_.AcquireSlot());
  ledger_.MarkGpuUsed(other);
  ChildProcess child(MakeChargeAndPause(600));
  EXPECT_EQ(ledger_.GetSlotPid(0), getpid());
  EXPECT_EQ(ledger_.GetSlotUsage(0, gpu_), std::nullopt);
  EXPECT_EQ(ledger_.GetSlotUsage(0, other), Bytes(0));
  EXPECT_TRUE(ledger_.GetSlotPid(1));
  EXPECT_EQ(ledger_.GetSlotUsage(1, gpu_), MiB(600));
  child.Kill();
  EXPECT_FALSE(ledger_.GetSlotPid(1));
}

// 0 if a process stays charged after it has closed every descriptor, and until it calls exec.
int CheckChargeSurvivesClose(const std::string& path) {
  Ledger ledger;
  if (ledger.Open(path.c_str())) return 1;
  const AccountId gpu = ledger.GetOrCreateAccount(1).value_or(AccountId{});
  const auto charge = [&](int mib) { return ledger.Charge(gpu, MiB(mib), kLimit).is_granted; };
  ChildProcess closer([&] {
    if (!charge(600)) return 1;
    closefrom(0);
    ChildProcess::Pause();
    if (!charge(424) || fcntl(STDIN_FILENO, F_GETFD) >= 0) return 1;
    return execl("/bin/sh", "sh", "-c", "kill -STOP $$", nullptr);
  });
  if (charge(425)) return 2;
  if (ChildProcess([&] { return charge(424) ? 0 : 1; }).exit_status() != 0) return 3;
  closer.Resume();
  return closer.is_paused() && charge(1024) ? 0 : 4;
}

TEST(Ledger, ChargeSurvivesClosingAllDescriptors) {
  const TemporaryDirectory temporary_directory(
      "/dev/shm/");  // which, unlike /tmp, is never overlayfs
  EXPECT_EQ(CheckChargeSurvivesClose(temporary_directory.GetPath("ledger")), 0);
}

TEST(Ledger, ChargeSurvivesClosingAllDescriptorsOnOverlayfs) {
  const TemporaryDirectory temporary_directory;
  const ChildProcess child([&] {
    const std::string root_directory = temporary_directory.GetPath("");
    if (!EnterNamespaces(CLONE_NEWNS) ||
        mount("none", root_directory.c_str(), "tmpfs", 0, nullptr) != 0 ||
        chdir(root_directory.c_str()) != 0) {
      return kPermissionDeniedStatus;
    }
    for (const char* directory : {"l", "u", "w", "root"})
      std::filesystem::create_directory(directory);
    return mount("none", "root", "overlay", 0, "lowerdir=l,upperdir=u,workdir=w") == 0
               ? CheckChargeSurvivesClose("root/ledger")
               : kPermissionDeniedStatus;
  });
  if (child.exit_status() == kPermissionDeniedStatus) GTEST_SKIP() << "cannot mount overlayfs";
  EXPECT_EQ(child.exit_status(), 0);
}

// Single-steps a process to each instruction of a charge, updates the ledger while it is stopped,
// and then kills or resumes it.
TEST_F(LedgerTest, StaysConsistentAfterStopOrKillAtAnyInstruction) {
  ASSERT_TRUE(Charge(1));
  const auto tracee_body = [&] {
    ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    const Bytes size = MiB(20);
    const bool has_slot = Charge(100);
    ChildProcess::Pause();
    const bool granted = ledger_.Charge(gpu_, size, kLimit).is_granted;
    ledger_.Uncharge(gpu_, MiB(10));
    ChildProcess::Pause();
    return has_slot && granted ? 0 : 1;
  };
  std::set<uint64_t> observed_totals;
#ifdef __SANITIZE_ADDRESS__
  constexpr int kStrideGrowthThreshold = 200;  // sanitized code is far longer
#else
  constexpr int kStrideGrowthThreshold = 400;
#endif
  for (int steps = 1, finished = 0; finished == 0;
       steps += 1 + steps / kStrideGrowthThreshold * steps / 2) {
    for (const bool kill : {true, false}) {
      SCOPED_TRACE(steps);
      ChildProcess child(tracee_body);
      Uncharge(1);  // so that the tracee has to write this slot back
      int step_count = 0;
      do child.Trace(PTRACE_SINGLESTEP);
      while (!child.is_paused() && ++step_count < steps);
      finished = child.is_paused();

      ASSERT_TRUE(Charge(3));
      observed_totals.insert(GetUsedMib());
      Uncharge(2);
      if (!kill && !child.is_paused()) {
        child.Trace(PTRACE_CONT);
        ASSERT_EQ(GetUsedMib(), 111U);
      }
      child.Kill();
      ASSERT_EQ(GetUsedMib(), 1U);
    }
  }
  observed_totals.erase(123);  // between Charge and Uncharge, which a long stride can skip
  EXPECT_EQ(observed_totals, (std::set<uint64_t>{103, 113}));
}

TEST_F(LedgerTest, SharedBlockIsAttributedToOneHolder) {
  ChildProcess exporter([&] { return Export(1, 600) ? ChildProcess::Pause() : 1; });
  ChildProcess importer(MakeImportAndPause(1));
  EXPECT_EQ(ledger_.GetSlotUsage(0, gpu_), MiB(600));
  EXPECT_EQ(ledger_.GetSlotUsage(1, gpu_), std::nullopt);
  exporter.Kill();
  EXPECT_EQ(GetUsedMib(), 600U);
  EXPECT_EQ(ledger_.GetSlotUsage(1, gpu_), MiB(600));
  importer.Kill();
  const ChildProcess successors[] = {ChildProcess(MakeChargeAndPause(1)),
                                     ChildProcess(MakeChargeAndPause(1))};
  EXPECT_EQ(GetUsedMib(), 2U) << "the next owner of a slot holds no block";
}

TEST_F(LedgerTest, ReusedKeyRefersToNewerBlock) {
  const auto older = Export(1, 100);
  ChildProcess first(MakeImportAndPause(1));
  ASSERT_TRUE(Release(older));
  const auto newer = Export(1, 200);
  const ChildProcess second(MakeImportAndPause(1));
  ASSERT_TRUE(Release(newer));
  EXPECT_EQ(GetUsedMib(), 300U);
  first.Kill();
  EXPECT_EQ(GetUsedMib(), 200U);
}

// A dma-buf descriptor keeps memory importable after its exporter has released it.
TEST_F(LedgerTest, ReleasedBlockIsChargedAgainOnImport) {
  ASSERT_TRUE(Release(Export(1, 600)));
  ASSERT_TRUE(Charge(500));
  EXPECT_FALSE(Import(1));
  Uncharge(500);
  const ChildProcess importers[] = {ChildProcess(MakeImportAndPause(1)),
                                    ChildProcess(MakeImportAndPause(1))};
  EXPECT_EQ(GetUsedMib(), 600U);
}

TEST_F(LedgerTest, SharedRecordsAreReusedAcrossAccountsAndHaveAMaximum) {
  const AccountId other = ledger_.GetOrCreateAccount(8).value_or(gpu_);
  ASSERT_TRUE(Release(Export(1, 1)));
  ASSERT_TRUE(ledger_.Charge(other, kLimit, kLimit).is_granted);
  for (uint64_t key = 2; key < 2 + kMaxSharedBlocks; ++key) {
    ASSERT_TRUE(ledger_.ExportBlock(key, other, 1).block_index) << key;
  }
  EXPECT_FALSE(ledger_.FindBlock(1));
  EXPECT_TRUE(ledger_.ExportBlock(1, other, 1).error);
  ASSERT_TRUE(Charge(1));
  EXPECT_EQ(ledger_.GetUsedBytes(other), kLimit);
  for (uint32_t index = 0; index < kMaxSharedBlocks; ++index) ledger_.ReleaseBlock(index);
  EXPECT_EQ(ledger_.GetUsedBytes(other),
            kLimit - Bytes(kMaxSharedBlocks * kAllocationGranularity.count()));
  EXPECT_EQ(GetUsedMib(), 1U);
}

// The tracee exports a block of 100 MiB, imports one of 20 MiB, and releases both.
TEST_F(LedgerTest, SharedBlocksStayConsistentAfterStopOrKill) {
  constexpr int kStepsPerStride = 32;  // the time of the test grows with the square of the steps
  ASSERT_TRUE(Release(Export(1, 20)));
  const SharedBlock block = ledger_.FindBlock(1).value_or(SharedBlock{});
  const auto tracee_body = [&] {
    ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    const Pages pages = ToPages(MiB(100));
    Charge(100);
    ChildProcess::Pause();
    const auto exported = ledger_.ExportBlock(2, gpu_, pages).block_index;
    if (ledger_.RetainBlock(block, kLimit).is_granted) ledger_.ReleaseBlock(block.index);
    Release(exported);
    return ChildProcess::Pause();
  };
  std::set<uint64_t> totals;
  for (int steps = 1, finished = 0; finished == 0; steps += 1 + steps / kStepsPerStride) {
    SCOPED_TRACE(steps);
    ChildProcess child(tracee_body);
    int step_count = 0;
    do child.Trace(PTRACE_SINGLESTEP);
    while (!child.is_paused() && ++step_count < steps);
    finished = child.is_paused();

    totals.insert(GetUsedMib());
    const auto imported = Import(1);
    ASSERT_TRUE(imported);
    if (steps % 2 == 0 && !child.is_paused()) child.Trace(PTRACE_CONT);
    child.Kill();
    ASSERT_EQ(GetUsedMib(), 20U);
    Release(imported);
    ASSERT_EQ(GetUsedMib(), 0U);
  }
  EXPECT_EQ(totals, (std::set<uint64_t>{0, 100, 120}));
}

TEST_F(LedgerTest, RacingThreadsAndProcessesFillTheLimitExactly) {
  const auto fill = [&] {
    int pages = 0;
    const auto charge = [&] {
      return ledger_.Charge(gpu_, kAllocationGranularity, kLimit).is_granted;
    };
    for (; charge(); ++pages) {
      if (pages % 2 == 0 && charge()) ledger_.Uncharge(gpu_, kAllocationGranularity);
    }
    return pages;
  };
  auto* counts = static_cast<std::atomic<int>*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::vector<std::unique_ptr<ChildProcess>> children(4);
  for (auto& child : children) {
    child = std::make_unique<ChildProcess>([&] {
      ChildProcess::Pause();
      std::thread other([&] { counts[0] += fill(); });
      counts[0] += fill();
      other.join();
      return ChildProcess::Pause();
    });
  }
  {
    std::vector<std::jthread> resumers(children.size());
    for (size_t i = 0; i < children.size(); ++i) {
      resumers[i] = std::jthread([&, i] { children[i]->Resume(); });
    }
  }
  EXPECT_EQ(Bytes(counts[0] * kAllocationGranularity.count()), kLimit);
  EXPECT_EQ(ledger_.GetUsedBytes(gpu_), kLimit);
  children.clear();
  EXPECT_EQ(ledger_.GetUsedBytes(gpu_), Bytes(0));
}

TEST_F(LedgerTest, FirstChargeFailsAfterFileIsRemoved) {
  std::filesystem::remove(path_);
  const ChargeResult result = ledger_.Charge(gpu_, MiB(1), kLimit);
  EXPECT_FALSE(result.is_granted);
  EXPECT_TRUE(result.error);
}

TEST_F(LedgerTest, CopiedFileHasNoLiveCharges) {
  const ChildProcess child(MakeChargeAndPause(600));
  const std::string copy = temporary_directory_.GetPath("copy");
  std::filesystem::copy_file(path_, copy);
  Ledger restarted;
  ASSERT_FALSE(restarted.Open(copy.c_str()));
  EXPECT_TRUE(restarted.Charge(gpu_, kLimit, kLimit).is_granted);
}

TEST_F(LedgerTest, TruncationFailsChargesWithoutSigbus) {
  ChildProcess child([&] {
    if (!Charge(600)) return 1;
    ChildProcess::Pause();
    Uncharge(600);
    return ledger_.Charge(gpu_, MiB(1), kLimit).error ? 0 : 2;
  });
  for (const size_t size : {sizeof(Region) / 2, size_t{0}}) {
    std::filesystem::resize_file(path_, size);
    EXPECT_TRUE(Ledger().Open(path_.c_str())) << size;
  }
  EXPECT_TRUE(ledger_.Charge(gpu_, MiB(1), kLimit).error);
  child.Resume();
  EXPECT_EQ(child.exit_status(), 0);
  EXPECT_FALSE(Ledger().Open(path_.c_str()));
}

TEST(Ledger, UnrelatedSigbusReachesPreviousHandler) {
  const TemporaryDirectory temporary_directory;
  const auto get_exit_status_with = [&](sighandler_t handler) {
    return ChildProcess([&] {
             signal(SIGBUS, handler);
             if (Ledger().Open(temporary_directory.GetPath("ledger").c_str())) return 1;
             const void* empty = mmap(nullptr, 1, PROT_READ, MAP_SHARED, memfd_create("", 0), 0);
             return int{*static_cast<const volatile char*>(empty)};
           })
        .exit_status();
  };
  EXPECT_EQ(get_exit_status_with([](int) { _exit(42); }), 42);
  EXPECT_EQ(get_exit_status_with(SIG_DFL), -1);
}

TEST(Ledger, OpenLeavesIncompatibleFilesUnmodified) {
  const TemporaryDirectory temporary_directory;
  const std::string path = temporary_directory.GetPath("file");
  for (const std::string& content :
       {std::string("notes"), "QRLEDG02" + std::string(sizeof(Region) - 8, '\0'),
        "QRLEDG03" + std::string(4096, '\0')}) {
    std::ofstream(path) << content;
    Ledger ledger;
    EXPECT_FALSE(ledger.Open(path.c_str()));
    EXPECT_EQ(ledger.path(), path + ".v3");
    std::ifstream file(path);
    EXPECT_TRUE(std::string(std::istreambuf_iterator<char>(file), {}) == content);
  }
  std::ofstream(path + ".v3") << "more notes";
  EXPECT_TRUE(Ledger().Open(path.c_str()));
  std::filesystem::create_symlink(path, temporary_directory.GetPath("link"));
  EXPECT_EQ(Ledger().Open(temporary_directory.GetPath("link").c_str()).error_number, ELOOP);
  EXPECT_EQ(Ledger().Open(temporary_directory.GetPath("no/directory").c_str()).error_number,
            ENOENT);
  EXPECT_EQ(Ledger().Open(std::string(PATH_MAX, 'a').c_str()).error_number, ENAMETOOLONG);
  ASSERT_EQ(mkfifo(temporary_directory.GetPath("pipe").c_str(), 0600), 0);
  EXPECT_TRUE(Ledger().Open(temporary_directory.GetPath("pipe").c_str()));
}

TEST(HandleTable, MatchesStdMap) {
  HandleTable<int, 4> table;  // small, so that it needs all its levels
  std::map<uint64_t, int> model;
  Random random(1);
  for (int step = 0; step < 30'000; ++step) {
    const uint64_t key = (1 + random.NextBelow(20'000)) << 21;
    const auto [entry, added] = model.try_emplace(key, step);
    ASSERT_EQ(table.Remove(key).value_or(step), entry->second);
    if (added) {
      ASSERT_TRUE(table.Insert(key, step));
    } else {
      model.erase(entry);
    }
  }
  EXPECT_FALSE(table.Remove(0));
}

TEST(HandleTable, IsEmptyInAForkedChild) {
  HandleTable<int> table;
  ASSERT_TRUE(table.Insert(1, 5));
  EXPECT_EQ(ChildProcess([&] { return table.Remove(1).value_or(0); }).exit_status(), 0);
  EXPECT_EQ(table.Remove(1), 5);
}

}  // namespace
}  // namespace quotarig::ledger
