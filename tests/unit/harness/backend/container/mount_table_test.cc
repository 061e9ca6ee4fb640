#include "harness/backend/container/mount_table.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "harness/support/os/file.h"
#include "harness/support/os/scratch_dir.h"

namespace quotarig::container {
namespace {

class MountTableTest : public testing::Test {
 protected:
  MountTable MakeMountTable(MountSpec spec) const {
    spec.private_root = private_root_;
    if (spec.working_directory.empty()) spec.working_directory = "/";
    return MountTable(spec);
  }

  const int setenv_result_ = setenv("TMPDIR", "/tmp", 1);  // puts both directories in /tmp
  const os::ScratchDir scratch_;
  const os::ScratchDir user_directory_;
  const std::string private_root_ = scratch_.path() + "/0";
};

TEST_F(MountTableTest, TranslatesWholeComponentsOfUnnormalizedPaths) {
  const MountTable mount_table = MakeMountTable({.drm_cards = {3}});
  EXPECT_EQ(mount_table.ToHostPath("/tmp"), private_root_ + "/tmp");
  EXPECT_EQ(mount_table.ToHostPath("//tmp/./a"), private_root_ + "/tmp/a");
  EXPECT_EQ(mount_table.ToHostPath("/etc/../dev/shm/a"), private_root_ + "/dev/shm/a");
  EXPECT_EQ(mount_table.ToHostPath("/tmp/own/../../etc/hosts"), "/etc/hosts");
  EXPECT_EQ(mount_table.ToHostPath("/tmpfile"), std::nullopt);
  EXPECT_EQ(mount_table.ToHostPath("/dev/null"), std::nullopt);
  EXPECT_EQ(mount_table.ToHostPath(private_root_ + "/tmp/a"), std::nullopt);
  EXPECT_EQ(mount_table.ToContainerPath(private_root_ + "/tmp/a"), "/tmp/a");
  EXPECT_EQ(access(mount_table.ToHostPath("/dev/dri/renderD131")->c_str(), W_OK), 0);
}

TEST_F(MountTableTest, KeepsReferencedHostPathsVisible) {
  const std::string file = user_directory_.path() + "/data";
  EXPECT_EQ(MakeMountTable({}).ToHostPath(file), private_root_ + file);
  for (const std::string& argument :
       {file, "--input=" + file, "/usr/lib:" + user_directory_.path(), file.substr(1)}) {
    EXPECT_EQ(MakeMountTable({.referenced_paths = {argument}}).ToHostPath(file), std::nullopt)
        << argument;
  }
  EXPECT_EQ(MakeMountTable({.working_directory = user_directory_.path()}).ToHostPath(file),
            std::nullopt);
  EXPECT_EQ(MakeMountTable({.referenced_paths = {file + "/x"}}).ToHostPath("/tmp/other"),
            private_root_ + "/tmp/other");
}

TEST_F(MountTableTest, SharesHostTmpOnlyWithKeepWorkingDirectory) {
  EXPECT_TRUE(MakeMountTable({.working_directory = "/tmp"}).has_own_tmp());
  EXPECT_FALSE(
      MakeMountTable({.working_directory = "/tmp", .keep_working_directory = true}).has_own_tmp());
}

TEST_F(MountTableTest, ScratchRemovalIgnoresPermissionsAndDoesNotFollowSymlinks) {
  MakeMountTable({});
  ASSERT_TRUE(os::WriteFile(user_directory_.path() + "/kept", "x"));
  ASSERT_TRUE(os::WriteFile(private_root_ + "/tmp/file", "x"));
  ASSERT_EQ(symlink(user_directory_.path().c_str(), (private_root_ + "/tmp/link").c_str()), 0);
  ASSERT_EQ(chmod((private_root_ + "/tmp").c_str(), 0), 0);
  scratch_.Remove();
  EXPECT_NE(access(scratch_.path().c_str(), F_OK), 0);
  EXPECT_EQ(os::ReadFile(user_directory_.path() + "/kept"), "x");
}

}  // namespace
}  // namespace quotarig::container
