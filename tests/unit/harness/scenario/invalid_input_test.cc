// Tests that invalid input is rejected with its file, line and cause.
#include "fixture.h"

namespace quotarig::scenario {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

struct InvalidCase {
  std::string text;
  const char* expected_error;
};

class InvalidInputTest : public ReaderTest {
 protected:
  // Inserts each case between `prefix` and `suffix`, and expects an error on the case's first line.
  static void ExpectRejected(const std::string& prefix, const std::string& suffix,
                             const std::vector<InvalidCase>& cases) {
    const std::string expected_location =
        "s.toml:" + std::to_string(std::ranges::count(prefix, '\n') + 1) + ": ";
    for (const InvalidCase& test_case : cases) {
      const std::string text = std::string(prefix).append(test_case.text).append(suffix);
      EXPECT_THAT(GetReadError(text),
                  AllOf(StartsWith(expected_location), HasSubstr(test_case.expected_error)))
          << test_case.text.substr(0, 200);
    }
  }

  static std::string RepeatString(int count, std::string_view text) {
    std::string repeated;
    for (int i = 0; i < count; ++i) repeated += text;
    return repeated;
  }
};

TEST_F(InvalidInputTest, RejectsInvalidFormatVersion) {
  ExpectRejected("", "\n[[pod]]\nname = 'p'",
                 {{"", "must start with \"format = 1\""},
                  {"format = 2\nnovelty = 1", "format 2 needs a newer quotarig"},
                  {"format = 0", "at least 1"}});
}

TEST_F(InvalidInputTest, RejectsInvalidTomlSyntax) {
  ExpectRejected(kOnePod, "\n",
                 {{"start = ", "not valid TOML"},
                  {"name = 'again'", "not valid TOML"},
                  {"start = 1s", "in \"start = 1s\""},
                  {"replicas = 99999999999999999999", "not valid TOML"},
                  {"limits = { amd.com/gpu = 1 }", "needs quotes"},
                  {"start = “1s”", "straight quotes"},
                  {"[[=", "header needs a name"},
                  {"# caf\xe9", "not UTF-8"},
                  {"x = " + RepeatString(100'000, "["), "levels of nesting"},
                  {RepeatString(100'000, "a.") + "a = 1", "levels of nesting"},
                  {"[" + RepeatString(100'000, "'a'.") + "a]", "levels of nesting"},
                  {"x = " + RepeatString(9, "{a.a.a.a.a.a.a.a.a=") + "1" + RepeatString(9, "}"),
                   "levels of nesting"}});
}

TEST_F(InvalidInputTest, RejectsInvalidTopLevelKeys) {
  ExpectRejected(
      "format = 1\n", "\n[[pod]]\nname = 'p'",
      {{"duraton = '1s'", "unknown key \"duraton\" in the top level; did you mean \"duration\"?"},
       {"\"\\u001b[2J\" = 1", "\"\\x1b[2J\""},
       {"duration = 10", "with its unit"},
       {"duration = '0s'", "more than zero"},
       {"duration = '-1s'", "zero or more"},
       {"duration = '1s-5ms'", "with its unit"},
       {"duration = '1s1m'", "with its unit"},
       {"duration = '1,5s'", "with its unit"},
       {"duration = '1e30h'", "at most \"8760h\""},
       {"duration = '0.1ns'", "at least \"1ns\""},
       {"duration = 'nans'", "with its unit"},
       {"duration = 00:01:30", "not a date"},
       {"duration = '${d}'", "only in a file with a [matrix]"},
       {"tags = 'slow'", "a list"},
       {"cluster.cu_policy = 'balancd'", "did you mean \"balanced\"?"},
       {"cluster.gpu_policy = 'numa,sprad'", "did you mean \"spread\"?"},
       {"cluster.node_policy = 'mutex'", "known: \"binpack\", \"spread\""},
       {"[node]", "must be written as [[node]]"},
       {"kernel.time = '1ms'", "must be written as [kernel.NAME]"},
       {"kernel.k = {}", "needs the key \"time\""},
       {"kernel.k = { time = 0 }", "more than zero"},
       {"kernel.k = { time = '1ms', bound = 1.1 }", "from 0 to 1"},
       {"kernel.k = { time = '1ms', bound = nan }", "from 0 to 1"},
       {"kernel.k = { time = '1ms', workgroups = 4294967296 }", "whole number"},
       {"kernel.'a/b' = { time = '1ms' }", "cannot contain \"/\""},
       {"sequence = { a.steps = [{ play = 'b' }], b.steps = [{ play = 'a' }] }", "a -> b -> a"}});
}

TEST_F(InvalidInputTest, RejectsInvalidNodes) {
  ExpectRejected(kOnePod + "[[node]]\n", "",
                 {{"model = 'mi300xx'", "did you mean \"mi300x\"?"},
                  {"gpus = -1", "from 0 to 64, not -1"},
                  {"overcommit = inf", "from 1 to 1000"},
                  {"steps = []", "it belongs in [sequence.NAME] or [[pod.process]]"},
                  {"gpus = 1\nregister = '[]'", "cannot be combined with register"},
                  {"register = '[{'", "not valid JSON"},
                  {"register = '{}'", "JSON array"},
                  {"register = '[{}]'", "device 1 needs an \"id\""},
                  {R"(register = '[{"id":"a","devcore":2000}]')", "device 1: devcore must be"},
                  {R"(register = '[{"id":"a","devmem":1e999}]')", "not valid JSON"},
                  {R"(register = '''[{"id":"a","devcore":38,"custominfo":{"pciBDF":"0:5:0.0"}},
                             {"id":"b","devcore":76,"custominfo":{"pciBDF":"0:5:0.1"}}]''')",
                   R"("a" and "b" are in the same package according to pciBDF, but differ)"},
                  {R"(register = '[{"id":"a","custominfo":{"pciBDF":"0:5:0.8"}}]')",
                   "no free PCI function; a package has 8"},
                  {"register = '" + RepeatString(1000, "[") + RepeatString(1000, "]") + "'",
                   "levels of nesting"}});
  ExpectRejected(kOnePod, "",
                 {{"[[node]]\nreplicas = 10001", "too many nodes"},
                  {R"([[node]]
                          register = '[{"id":"a"},{"id":"a"}]')",
                   "already a GPU \"a\""}});
}

TEST_F(InvalidInputTest, RejectsInvalidResourceLimits) {
  ExpectRejected(kOnePod + "limits = { 'amd.com/gpu' = 1, ", "}",
                 {{"'amd.com/gpucores' = 0", "from 1 to 100"},
                  {"'amd.com/gpucores' = 101", "from 1 to 100"},
                  {"'amd.com/gpucores' = 12.5", "whole percentage"},
                  {"'amd.com/gpumem' = -1", "from 0 to"},
                  {"'amd.com/gpumem' = 2147483648", "to 2,147,483,647 MiB"},
                  {"'amd.com/gpumem' = 0.5", "not a whole number of MiB"},
                  {"'amd.com/gpumem' = '16GB'", "write 15259"},
                  {"'amd.com/gpumem' = '16g'", "write \"16GiB\""},
                  {"'amd.com/gpumem' = '16,384'", "number of MiB"},
                  {"'amd.com/gpu-mem' = 1", "did you mean \"amd.com/gpumem\"?"},
                  {"gpucores = 1", "did you mean \"amd.com/gpucores\"?"},
                  {"'nvidia.com/gpu' = 1", "known: \"amd.com/gpu\""}});
}

TEST_F(InvalidInputTest, RejectsInvalidPods) {
  ExpectRejected(
      "format = 1\nduration = '10s'\n[[pod]]\nname = 'p'\n", "",
      {{"limits = { 'amd.com/gpumem' = 1 }", "without \"amd.com/gpu\""},
       {"limits = { 'amd.com/gpu' = 1.5 }", "whole number"},
       {"stop = '1s'\nstart = '2s'", "must be later than start"},
       {"stop = '1s'\nprocess = [{ start = '2s', command = ['a'] }]", "start of process \"main\""},
       {"start = '11s'", "after the scenario's duration"},
       {"start = '10s'", "must be before the end of the scenario's duration"},
       {"process = [{ start = '6s', command = ['a'] }]\nstart = '5s'", "resolves to 11s"},
       {"cus = '7-0'", "list of CUs"},
       {"cus = '0-7'", "without \"amd.com/gpu\""},
       {"env = { 'A=B' = 'c' }", "contain \"=\""},
       {"env = { \"A\\u0000\" = 'c' }", "NUL"},
       {"env = { A = \"\\u0000\" }", "NUL"},
       {"env = { VERSION = 1.10 }", "put quotes"},
       {"process = [{}]", "either command or steps"},
       {"process = [{ command = ['a'], steps = [] }]", "cannot be combined with command"},
       {"process = [{ command = [] }]", "needs a program"},
       {"process = [{ command = 'a b' }]", "a list"},
       {"process = [{ steps = [] }]", "at least one step"},
       {"process = [{ name = '', command = ['a'] }]", "cannot be empty"},
       {"process = [{ name = \"a\\nb\", command = ['a'] }]", "control character"},
       {"process = [{ name = 'p1', command = ['a'] }, { command = ['a'] }]", "already a process"},
       {"process = [{ replicas = 100001, command = ['a'] }]", "to 100,000"},
       {"container = [{}, {}]", "already a container \"main\""},
       {"limits = {}\ncontainer = [{}]", "cannot be combined with container"},
       {"[[pod]]", "needs the key \"name\""},
       {"[[pod]]\nname = 'p'", "already a pod \"p\", at s.toml:3"},
       {"container = [{ name = '" + RepeatString(1025, "x") + "' }]", "limit of 1024 bytes"},
       {"[[pod]]\nname = 'q'\ncontainer = [{ init = true }]", "not an init container"},
       {"[[pod]]\nname = 'q'\nreplicas = 100000", "too many pods"},
       {"[[pod]]\nname = 'q'\nreplicas = 999\nprocess = [{ replicas = 999, command = ['a'] }]",
        "too many processes"},
       {"replicas = 90000\nprocess = [{ steps = [" + RepeatString(100, "{ sleep = 0 },") + "] }]",
        "5,000,000 values"}});
}

TEST_F(InvalidInputTest, RejectsInvalidSteps) {
  const std::string allocate_step = "{ call = 'hipMalloc', size = 1, as = 'block' }";
  const std::string free_step = "{ call = 'hipFree', of = 'block' }";
  ExpectRejected(
      "format = 1\nkernel.gemm.time = '1ms'\nsequence.use.steps = [{ sleep = 0 }]\n"
      "[[pod]]\nname = 'p'\n[[pod.process]]\nsteps = [\n",
      "]",
      {{"'sleep'", "must be a table"},
       {"{ lanch = 'gemm', count = 1 }", "did you mean \"launch\"?"},
       {"{ count = 1 }", "needs one of the keys"},
       {"{ launch = 'gemm', sleep = '1s' }", "one action"},
       {"{ launch = 'gem' }", "did you mean \"gemm\"?"},
       {"{ launch = 'gemm', count = 0 }", "from 1 to"},
       {"{ launch = 'gemm', count = 2, for = '1s' }", "cannot be combined with count"},
       {"{ launch = 'gemm', time = '0s' }", "more than zero"},
       {"{ sleep = '1s', gpu = 0 }", "unknown key \"gpu\" in a sleep step"},
       {"{ call = 'hipMaloc' }", "did you mean \"hipMalloc\"?"},
       {"{ call = 'hipMalloc' }", "needs the key \"size\""},
       {"{ call = 'hipFree' }", "needs the key \"of\""},
       {"{ call = 'hipSetDevice' }", "needs the key \"gpu\""},
       {"{ call = 'hipInit', size = 1 }", "takes no \"size\""},
       {"{ call = 'hipMalloc', size = -1 }", "zero or more"},
       {"{ call = 'hipMalloc', size = 1.5 }", "whole number of bytes"},
       {"{ call = 'hipMalloc', size = '16384PiB' }", "below 2^64"},
       {"{ call = 'hipMalloc', size = '512M' }", "ambiguous"},
       {"{ call = 'hipMalloc', size = '1 gallon' }", "a size such as"},
       {"{ call = 'hipInit', expect = 'OutOfMemory' }", "did you mean \"hipErrorOutOfMemory\"?"},
       {"{ call = 'hipInit', expect = [] }", "at least one status"},
       {"{ call = 'hipInit', returns = { total = 1 } }", "not reported by hipInit"},
       {"{ call = 'hipGetDevice', expect = 'hipErrorNoDevice', returns = { device = 0 } }",
        "expected to fail"},
       {allocate_step + ", { copy = 'blok' }", "did you mean \"block\"?"},
       {"{ copy = '1MiB' }", "copy takes a block's name, not a size: allocate one with { call"},
       {free_step + "," + allocate_step, "allocated only by a later step"},
       {"{ fork = [" + allocate_step + "] }," + free_step, "allocates a block \"block\""},
       {"{ barrier = 'a' }, { fork = [{ barrier = 'a' }] }", "no other process or thread"},
       {"{ parallel = [{ sleep = 0 }] }", "list of steps for each thread"},
       {"{ parallel = [" + RepeatString(1025, "[{ sleep = 0 }],") + "] }", "too many threads"},
       {"{ launch = 'gemm', priority = 'high', cus = '0-7' }", "priority"},
       {"{ launch = 'gemm', cus = '7-0' }", "a list of CUs"},
       {"{ call = 'hipMemGetInfo', returns = { total = 1, within = 1 } }", "without free or used"},
       {"{ call = 'hipIpcOpenMemHandle', of = 'b' }", "no step exports a block \"b\""},
       {"{ exec = [{ sleep = 0 }] }, { sleep = 0 }", "would never run"},
       {"{ parallel = [[{ exec = [{ sleep = 0 }] }]] }", "in a thread of parallel"},
       {allocate_step + ", { exec = [" + free_step + "] }", "no step since the exec"},
       {"{ play = 'uses' }", "did you mean \"use\"?"},
       {"{ play = 'use', arrival = 'poisson' }", "without every"}});
}

TEST_F(InvalidInputTest, TracksBlockDefinitionsAcrossSequences) {
  const std::string text = R"(format = 1
    sequence.use.steps = [{ call = "hipFree", of = "b" }]
    sequence.make.steps = [{ call = "hipMalloc", size = 1, as = "b" }]
    [[pod]]
    name = "p"
    [[pod.process]]
    steps = )";
  EXPECT_EQ(GetReadError(text + "[{ play = 'make' }, { fork = [{ play = 'use' }] }]"),
            "(accepted)");
  EXPECT_EQ(GetReadError(text + "[{ parallel = [[{ play = 'use' }], [{ play = 'make' }]] }]"),
            "(accepted)");
  EXPECT_THAT(GetReadError(text + "[{ play = 'use' }]"),
              StartsWith("s.toml:2: no earlier step of the process at s.toml:6"));
}

TEST_F(InvalidInputTest, ValidatesNestedSequencesWithoutExpandingThem) {
  const auto make_exponential_sequences = [](int levels) {
    std::string text = kOnePod + "process = [{ steps = [{ play = 0 }] }]\n[sequence]\n";
    for (int i = 0; i < levels; ++i) {
      text += std::to_string(i) + ".steps = [" +
              RepeatString(2, "{ play = " + std::to_string(i + 1) + " },") + "]\n";
    }
    return text + std::to_string(levels) + ".steps = [{ sleep = '1s' }]";
  };
  EXPECT_EQ(GetReadError(make_exponential_sequences(60)), "(accepted)");
  EXPECT_THAT(GetReadError(make_exponential_sequences(1000)), HasSubstr("too many levels of play"));
}

TEST_F(InvalidInputTest, RejectsInvalidEventsAndExpectations) {
  const std::string pods =
      "\n[[pod]]\nname = 'server'\nstart = '2s'\nprocess = [{ name = 'worker', command = ['a'] }]"
      "\n[[pod]]\nname = 'job'\nreplicas = 2";
  const std::string header = "format = 1\nduration = '10s'\n";
  ExpectRejected(header + "event = [{ ", " }]" + pods,
                 {{"at = '11s', kill = 'server'", "after the scenario's duration"},
                  {"at = '1s', kill = 'server/worker'", "before \"server/worker\" starts"},
                  {"at = '3s', kill = 'servr'", "did you mean \"server\"?"},
                  {"at = '3s', kill = 'server/wroker'", "did you mean \"server/worker\"?"},
                  {"at = '3s', kill = 'job'", "for its replicas write \"job-*\""},
                  {"at = '3s', kill = 'a/b/c/d'", "an address"}});
  ExpectRejected(header + "expect = [{ ", " }]" + pods,
                 {{"metric = 'share', min = 1", "needs a subject"},
                  {"gpu = 'n0-gpu1', metric = 'share', min = 1", "did you mean \"n0-gpu0\"?"},
                  {"gpu = '*', metric = 'phase', equals = 'Failed'", "gpu does not apply"},
                  {"node = '*', metric = 'output', contains = 'a'", "node does not apply"},
                  {"pod = 'server/worker', metric = 'cus', min = 1",
                   "is a process, which has no metric cus"}});
  ExpectRejected(
      header + "expect = [{ pod = 'server', metric = ", " }]" + pods,
      {{"'memory_peek', max = 1", "did you mean \"memory_peak\"?"},
       {"'share'", "needs min, max, equals or contains"},
       {"'memory_peak', min = 1024", R"(write "1024MiB" or "1024B")"},
       {"'memory_used', equals = '1'", R"(write "1MiB" or "1B")"},
       {"'share', min = 2, max = 1", "above max"},
       {"'share', min = nan", "a percentage"},
       {"'share', min = 1, equals = 1", "cannot be combined with equals"},
       {"'share', min = 1, node = 'n0'", "cannot be combined with pod"},
       {"'share', contains = 'a'", "contains does not apply"},
       {"'share', min = 1, at = '1s'", "at does not apply"},
       {"'share', min = 1, sequence = 'a'", "sequence does not apply"},
       {"'share', min = 1, from = '2s', to = '2s'", "must be later than from"},
       {"'share', min = 1, to = '11s'", "after the scenario's duration"},
       {"'share', min = 1, from = '5s', window = '6s'", "longer than the measured interval of 5s"},
       {"'share', min = 1, hardware = {}", "needs min or max"},
       {"'kernels', max = '1GiB'", "a number"},
       {"'requests', min = 1, sequence = 'a'", "no sequence matches"},
       {"'phase', min = 1", "min does not apply"},
       {"'phase', equals = 'Running', window = '1s'", "window does not apply"},
       {"'phase', equals = 'Suceeded'", "did you mean \"Succeeded\"?"},
       {"'reasons', contains = 'InsufficientMemory'", "did you mean \"CardInsufficientMemory\"?"},
       {"'reasons', equals = 'CardNotHealth'", "a list"},
       {"'node', equals = 'n1'", "no node matches"},
       {"'devices', contains = 'gpu0'", "did you mean \"n0-gpu0\"?"},
       {"'output', contains = ''", "could never fail"},
       {"'interposer_loaded', equals = 1", "true or false"}});
}

TEST_F(InvalidInputTest, RejectsInvalidMatrix) {
  const std::string hundred_values = "[" + RepeatString(100, "1,") + "]";
  ExpectRejected(
      "format = 1\n", "\n[[pod]]\nname = 'p'",
      {{"matrix = {}", "at least one list"},
       {"matrix.a = []", "at least one value"},
       {"matrix.a = 1", "a list"},
       {"matrix.'a.b' = [1]", "cannot contain"},
       {"matrix.a = [1, '1']", "same name (in cell s[a=1])"},
       {"matrix = { a = " + hundred_values + ", b = " + hundred_values + ", c = [1, 2] }",
        "too many cells"}});
  ExpectRejected(
      "format = 1\nmatrix = { limit = [1, -1], t = [{ name = 'x', size = 1 }] }\n[[pod]]\nname = "
      "'p'\n",
      "",
      {{"start = '${limit}s'", "zero or more, not \"-1s\" (in cell s[limit=-1,t=x])"},
       {"start = '${limt}'", "did you mean \"limit\"?"},
       {"env = { A = 'a ${HOME}' }", "write $${ for a literal ${"},
       {"env = { A = '${limit' }", "no closing }"},
       {"env = { A = '${t.sise}' }", "did you mean \"size\"?"},
       {"env = { A = 'a ${t}' }", "cannot be interpolated into a string"},
       {"env = { '${limit}' = 'a' }", "not in keys"}});
}

TEST_F(InvalidInputTest, RejectsOversizedMatrixInFirstCell) {
  std::string values;
  for (int i = 0; i < 1000; ++i) values += std::to_string(i) + ",";
  EXPECT_THAT(GetReadError(kOnePod + "replicas = 10000\n[matrix]\na = [" + values + "]"),
              AllOf(StartsWith("s.toml:4: "),
                    HasSubstr("5000 for each of its 1000 cells (in cell s[a=0])")));
}

}  // namespace
}  // namespace quotarig::scenario
