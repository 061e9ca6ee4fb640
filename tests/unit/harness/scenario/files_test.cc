// Tests encodings, directory search, includes, matrices, `exec` flags and known-failures files.
#include <sys/stat.h>

#include "fixture.h"
#include "harness/scenario/document/bundle.h"
#include "harness/scenario/loader/loader.h"
#include "harness/scenario/schema/profile_text.h"

namespace quotarig::scenario {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

const std::string kKernel = "[kernel.k]\ntime = '1ms'\n";

std::string EncodeUtf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST_F(ReaderTest, DecodesUtf8AndUtf16WithAnyLineEnding) {
  const std::u16string wide = u"\ufeffformat = 1\r\n[[pod]]\r\nname = 'ü試🚀'\r\n";
  for (const std::string& bytes :
       {std::string("\ufeffformat = 1\r\n[[pod]]\r\nname = 'ü試🚀'\r\n"),
        std::string("format\u00a0= 1\r[[pod]] # it's \"\rname = '''ü試🚀'''"),
        EncodeUtf16(wide, false), EncodeUtf16(wide, true), EncodeUtf16(wide.substr(1), false)}) {
    WriteTestFile("größe/試験 1.toml", bytes);
    const Scenario loaded = ReadScenarios({"größe"}, {}).at(0);
    EXPECT_EQ(loaded.name, "試験 1");
    EXPECT_EQ(loaded.pods.at(0).name, "ü試🚀");
    EXPECT_THAT(loaded.pods[0].location, FieldsAre("größe/試験 1.toml", 2));
  }
}

TEST_F(ReaderTest, FindsEachScenarioFileOnceInDirectoryTree) {
  for (const char* path :
       {"d/b.toml", "d/a/z.TOML", "d/c.toml", "d/.hidden/e.toml", "d/notes.txt"}) {
    WriteTestFile(path, kOnePod);
  }
  WriteTestFile("d/unused.toml", kKernel);
  WriteTestFile("d/described.toml", "description = 'For x'\n" + kKernel);
  WriteTestFile("d/x.toml", "include = ['described.toml']\n" + kOnePod);
  WriteTestFile("d/known.toml", "format = 1\n[[failure]]\nscenario = 'b'\nreason = 'r'");
  fs::create_directory_symlink("..", "d/a/loop");
  fs::create_symlink("b.toml", "d/y.toml");
  EXPECT_THAT(CollectNames(ReadScenarios({"d/c.toml", "d/", "./d/b.toml"}, {})),
              ElementsAre("c", "z", "b", "x"));
  EXPECT_THAT(CaptureInputError([] {
                ReadScenarios({"d", "d/known.toml"}, {});
              }),
              HasSubstr("--known-failures"));
}

TEST_F(ReaderTest, ReadsBundleAfterSourceFilesAreDeleted) {
  WriteTestFile("d/k.toml", kKernel);
  WriteTestFile("d/card.toml", "format = 1\nbase = 'mi300x'\n[fitted]\nmemory_knee = 3.5");
  WriteTestFile("d/s.toml",
                "format = 1\ninclude = ['k.toml', '../d/k.toml']\n[matrix]\nx = [1, 2]\n[[node]]\n"
                "model = 'card.toml'\n[[pod]]\nname = 'p'\n[[pod.process]]\ncommand = ['./run']");
  WriteTestFile("other.toml", kOnePod + "[matrix]\ny = [1]");
  Bundles bundles;
  ReadScenarios({"d/s.toml", "other.toml"}, {"x=3", "y=4"}, bundles);
  Bundle bundle = bundles.at("d/s.toml");
  EXPECT_THAT(bundle.overrides, ElementsAre("x=3"));
  EXPECT_THAT(bundle.files,
              ElementsAre(FieldsAre(ElementsAre("d/s.toml"), _),
                          FieldsAre(ElementsAre("d/k.toml", "d/../d/k.toml"), kKernel),
                          FieldsAre(ElementsAre("d/card.toml"), _)));

  fs::remove_all("d");
  bundle.directory = "/moved";
  const Scenario loaded = ReadBundle(bundle).at(0);
  EXPECT_EQ(loaded.name, "s[x=3]");
  EXPECT_EQ(loaded.kernels.size(), 1);
  EXPECT_EQ(loaded.nodes[0].gpus[0].profile->memory_knee, 3.5);
  EXPECT_EQ(loaded.directory, "/moved");
  EXPECT_THAT(loaded.pods[0].containers[0].processes[0].command, ElementsAre("/moved/run"));

  WriteTestFile("d/k.toml", kKernel);
  bundle.files.erase(bundle.files.begin() + 1);
  EXPECT_THAT(CaptureInputError([&] { ReadBundle(bundle); }),
              HasSubstr("not among the stored files"));
}

TEST_F(ReaderTest, RecordsEveryKindOfFileAndNeverReadsItFromDiskForBundle) {
  WriteTestFile("k.toml", kKernel);
  WriteTestFile("base.toml", "format = 1\nbase = 'mi300x'");
  WriteTestFile("card.toml", "format = 1\nbase = 'base.toml'");
  WriteTestFile("p.yaml", "{kind: Pod, metadata: {name: p}, spec: {containers: [{name: a}]}}");
  WriteTestFile("s.toml",
                "format = 1\ninclude = ['k.toml']\nmatrix.file = ['unused']\n"
                "node = [{ model = 'card.toml' }]\npod = [{ manifest = '${file}' }]");
  Bundles bundles;
  ReadScenarios({"s.toml"}, {"file=p.yaml"}, bundles);
  Bundle& recorded = bundles.at("s.toml");
  recorded.profiles.clear();
  ASSERT_EQ(recorded.files.size(), 5);
  EXPECT_EQ(ReadBundle(recorded).size(), 1);

  for (int index = 1; index < std::ssize(recorded.files); ++index) {
    Bundle incomplete = recorded;
    incomplete.files.erase(incomplete.files.begin() + index);
    EXPECT_THAT(CaptureInputError([&] { ReadBundle(incomplete); }),
                HasSubstr(recorded.files[index].paths[0] + "\": it is not among the stored files"));
  }
}

TEST_F(ReaderTest, ProfilesRoundTripThroughText) {
  for (const std::string_view name : ListBundledProfiles()) {
    sim::DeviceProfile profile = *GetBundledProfile(name);
    profile.product = R"(AMD "a\b")";
    profile.memory_knee = 10.0 / 3;
    const Profile parsed = ParseProfile(profile.name, FormatProfile(profile));
    EXPECT_EQ(parsed->product, profile.product);
    EXPECT_EQ(parsed->memory_knee, profile.memory_knee);
    EXPECT_EQ(FormatProfile(*parsed), FormatProfile(profile));
  }
}

TEST_F(ReaderTest, DirectorySearchReportsInvalidScenario) {
  for (const std::string& text : {"format = 1\ndescription = 'Lost its pods'\n" + kKernel,
                                  "format = 1\nduration = '1s'\n" + kKernel,
                                  "format = 1\n" + kKernel + "name = 'under the wrong header'",
                                  std::string("format = 1\n[[pods]]"), std::string()}) {
    WriteTestFile("d/a.toml", text);
    EXPECT_THAT(CaptureInputError([] { ReadScenarios({"d"}, {}); }), StartsWith("d/a.toml:"))
        << text;
  }
}

TEST_F(ReaderTest, ReportsOneErrorPerInvalidFile) {
  WriteTestFile("a.toml", kOnePod + "x = 1");
  EXPECT_THAT(
      CaptureInputError([] {
        ReadScenarios({"a.toml", "b.toml"}, {});
      }),
      testing::MatchesRegex("a.toml:4: [^\n]*\nb.toml: cannot read the file: No such file.*"));
}

TEST_F(ReaderTest, IncludesEachFileOnceAndRelativeToItsIncluder) {
  WriteTestFile("lib/a.toml",
                "include = ['b.toml']\n[[node]]\nprocess = [{ command = ['./daemon'] }]");
  WriteTestFile("lib/b.toml", kKernel);
  const Scenario loaded =
      ReadScenario("include = ['lib/a.toml', 'lib/b.toml']\n" + kOnePod + "[[node]]");
  EXPECT_THAT(CollectNames(loaded.kernels), ElementsAre("k"));
  ASSERT_THAT(CollectNames(loaded.nodes), ElementsAre("n0", "n1"));
  EXPECT_THAT(loaded.nodes[0].daemons.at(0).command,
              ElementsAre(GetWorkingDirectory() + "/lib/daemon"));
}

TEST_F(ReaderTest, ErrorNamesIncludingFileAndMatrixCell) {
  WriteTestFile("a.toml", "\ninclude = ['b.toml']");
  WriteTestFile("b.toml", "[kernel.k]\n\ntime = '${t}'");
  EXPECT_EQ(GetReadError("include = ['a.toml']\n" + kOnePod + "[matrix]\nt = ['1ms', '0s']"),
            "b.toml:3: time must be more than zero, not \"0s\" (included from a.toml:2, from "
            "s.toml:1) (in cell s[t=0s])");
}

TEST_F(ReaderTest, RejectsInvalidIncludes) {
  ASSERT_EQ(mkfifo("fifo", 0600), 0);
  WriteTestFile("big", "");
  fs::resize_file("big", 65 << 20);
  WriteTestFile("cycle", "include = ['./s.toml']");
  WriteTestFile("events", "[[event]]");
  WriteTestFile("twice", kKernel);
  for (int i = 0; i < 20; ++i)
    WriteTestFile(std::to_string(i), "include = ['" + std::to_string(i + 1) + "']");
  const std::pair<std::string, const char*> cases[] = {
      {"absent", "s.toml:1: cannot include \"absent\": No such file"},
      {"fifo", "s.toml:1: cannot include \"fifo\": it is not a regular file"},
      {"/dev/zero", "s.toml:1: cannot include \"/dev/zero\": it is not a regular file"},
      {".", "s.toml:1: cannot include \".\": it is a directory"},
      {"big", "s.toml:1: cannot include \"big\": it is larger than the limit of 64 MiB"},
      {"cycle", "cycle:1: include cycle"},
      {"events", "events:1: an included file may only define kernels, sequences and nodes"},
      {"twice", "s.toml:5: there is already a kernel \"k\", at twice:1"},
      {"0", "15:1: too many levels of include"}};
  const std::string rest = "']\n" + kOnePod + kKernel;
  for (const auto& [path, error] : cases) {
    EXPECT_THAT(GetReadError(("include = ['" + path).append(rest)), StartsWith(error));
  }
}

const std::string kSweep = R"(format = 1
  [matrix]
  z = [25, 50]
  work = [{ name = "short", us = 5, steps = [{ sleep = "1s" }] },
          { name = "long", us = 0.5e3, steps = [{ sleep = "2s" }] }]
  pair = [{ on = true, text = "x" }]
  [kernel.k]
  time = "${work.us}us"
  [[pod]]
  name = "p"
  limits = { "amd.com/gpu" = 1, "amd.com/gpucores" = "${z}" }
  env = "${pair}"
  process = [{ steps = "${work.steps}" }])";

TEST_F(ReaderTest, ExpandsMatrixToOneScenarioPerCell) {
  const std::vector<Scenario> cells = ReadAllCells(kSweep);
  ASSERT_THAT(
      CollectNames(cells),
      ElementsAre("s[z=25,work=short,pair.on=true,pair.text=x]", StartsWith("s[z=25,work=long,"),
                  StartsWith("s[z=50,work=short,"), StartsWith("s[z=50,work=long,")));
  EXPECT_THAT(cells[3].params,
              ElementsAre(Pair("z", Value(50.0)), Pair("work", Value("long")),
                          Pair("work.us", Value(500.0)), Pair("pair.on", Value(true)),
                          Pair("pair.text", Value("x"))));
  EXPECT_EQ(cells[3].kernels[0].time, 500us);
  const Container& container = cells[3].pods[0].containers[0];
  EXPECT_EQ(container.limits.cores, 50);
  EXPECT_EQ(container.env.at("text"), "x");
  EXPECT_EQ(get<Sleep>(container.processes[0].steps.at(0).action).time, 2s);
}

TEST_F(ReaderTest, CellLabelEscapesControlBytesOfKeyAsInFormat1) {
  const auto cells = ReadAllCells(kOnePod + R"(env = { a = "${m.c}" }
[matrix]
m = [{ "a\tb\u0085\u202e" = 1, c = 2 }])");
  EXPECT_THAT(CollectNames(cells), ElementsAre("s[m.a\\x09b\\xc2\\x85\u202e=1,m.c=2]"));
}

TEST_F(ReaderTest, SetFlagReplacesOrSelectsAxisValues) {
  const std::vector<Scenario> cells = ReadAllCells(kSweep, {"z=75", "work=long"});
  ASSERT_THAT(CollectNames(cells), ElementsAre(StartsWith("s[z=75,work=long,")));
  EXPECT_EQ(cells[0].params[0].second, Value(75.0));
  EXPECT_EQ(cells[0].pods[0].containers[0].limits.cores, 75);
  EXPECT_THAT(CollectNames(ReadAllCells(kSweep, {"z=25", "work.us=5"})),
              ElementsAre(StartsWith("s[z=25,work=short,")));

  EXPECT_THAT(GetReadError(kSweep, {"z=200"}), HasSubstr("not \"200\" (in cell s[z=200,"));
  EXPECT_THAT(GetReadError(kSweep, {"work=lnog"}), HasSubstr("did you mean \"long\"?"));
  EXPECT_EQ(GetReadError(kSweep, {"wrok=long"}),
            "--set wrok=long: no [matrix] in these files has \"wrok\"; did you mean \"work\"?");
  EXPECT_EQ(GetReadError(kSweep, {"z"}), "--set z: expected name=value");
  EXPECT_THAT(GetReadError(kSweep, {"z=1", "z=2"}), HasSubstr("already set"));
}

TEST_F(ReaderTest, KeepsPlaceholdersInFileWithoutMatrix) {
  EXPECT_EQ(ReadScenario(kOnePod + "env = { A = '${HOME} $${' }").pods[0].containers[0].env.at("A"),
            "${HOME} $${");
}

TEST_F(ReaderTest, BuildsExecScenarioFromFlags) {
  FileStore files;
  const Scenario loaded = ReadExecScenario({.model = "MI300X",
                                            .gpumem = "1Gi",
                                            .gpucores = "25",
                                            .compute = "time",
                                            .gpus = 2,
                                            .command = {"./a", "${b}"}},
                                           files);
  EXPECT_EQ(loaded.directory, GetWorkingDirectory());
  EXPECT_EQ(loaded.nodes.at(0).gpus.size(), 2U);
  ASSERT_THAT(CollectNames(loaded.pods), ElementsAre("exec"));
  EXPECT_EQ(loaded.pods[0].compute, ComputeMode::kTime);
  EXPECT_THAT(loaded.pods[0].containers.at(0).limits, FieldsAre(2, 1024, 25, std::nullopt));
  EXPECT_THAT(loaded.pods[0].containers[0].processes.at(0).command, ElementsAre("./a", "${b}"));
}

TEST_F(ReaderTest, BuildsExecScenarioFromConfigFile) {
  WriteTestFile(
      "c.toml",
      "format = 1\ncluster.compute = 'none'\nnode = [{ name = 'mine', gpus = 4 }]\n" + kKernel);
  FileStore files;
  const Scenario loaded = ReadExecScenario({.config = "c.toml", .command = {"a"}}, files);
  EXPECT_THAT(CollectNames(loaded.nodes), ElementsAre("mine"));
  EXPECT_THAT(CollectNames(loaded.kernels), ElementsAre("k"));
  EXPECT_EQ(loaded.pods.at(0).compute, ComputeMode::kNone);
}

TEST_F(ReaderTest, ExecErrorNamesInvalidFlag) {
  WriteTestFile("one.toml", "format = 1\n[[node]]");
  WriteTestFile("two.toml", "format = 1\n[[node]]\n[[node]]");
  WriteTestFile("pod.toml", kOnePod);
  const std::vector<std::pair<ExecRequest, const char*>> cases = {
      {{.model = "h100"}, "--model: unknown model"},
      {{.gpumem = "lots"}, "--gpumem: "},
      {{.gpumem = "1Ti"}, "--gpumem: the GPU has only 196592 MiB"},
      {{.gpucores = "0"}, "--gpucores: "},
      {{.compute = "masc"}, "--compute: "},
      {{.gpus = 0}, "--gpus: "},
      {{.config = "one.toml", .gpus = 2}, "--gpus: the node at one.toml:2 has only 1"},
      {{.config = "one.toml", .model = "mi300x"}, "--model: "},
      {{.config = "two.toml"}, "--config: "},
      {{.config = "pod.toml"}, "pod.toml:2: pod is not allowed"}};
  for (const auto& test_case : cases) {
    ExecRequest request = test_case.first;
    request.command = {"a"};
    FileStore files;
    EXPECT_THAT(CaptureInputError([&] { ReadExecScenario(request, files); }),
                StartsWith(test_case.second));
  }
}

TEST_F(ReaderTest, ReadsKnownFailures) {
  WriteTestFile("k.toml",
                "format = 1\n[[failure]]\nscenario = 's[a=1]'\ncheck = 'p share'\nreason = 'r'\n"
                "[[failure]]\nscenario = 't*'\nreason = 'q'");
  EXPECT_THAT(ReadKnownFailures("k.toml"),
              ElementsAre(FieldsAre(FieldsAre("k.toml", 2), "s[a=1]", "p share", "r"),
                          FieldsAre(_, "t*", "*", "q")));
  const std::pair<const char*, const char*> cases[] = {
      {"[[failure]]", "k.toml:1: the file must start"},
      {"format = 1\n[[failures]]", "k.toml:2: unknown key"},
      {"format = 1\n[[failure]]\nscenario = 's'", "k.toml:2: [[failure]] needs the key \"reason\""},
      {"format = 1\n[[failure]]\nscenario = ''\nreason = 'r'",
       "k.toml:3: scenario cannot be empty"}};
  for (const auto& [text, error] : cases) {
    WriteTestFile("k.toml", text);
    EXPECT_THAT(CaptureInputError([] { ReadKnownFailures("k.toml"); }), StartsWith(error));
  }
}

}  // namespace
}  // namespace quotarig::scenario
