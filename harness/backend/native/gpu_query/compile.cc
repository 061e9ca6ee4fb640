#include <stdexcept>

#include "harness/backend/native/gpu_query/queries.h"

namespace quotarig::gpu_query {
namespace {

// From hiprtc.h. Each returns 0 on success.
using Program = void*;
using CreateProgram = int(Program*, const char* source, const char* name, int header_count,
                          const char** headers, const char** header_names);
using CompileProgram = int(Program, int option_count, const char** options);
using GetSize = int(Program, size_t*);
using GetText = int(Program, char*);

std::string ReadProgramOutput(const workload::Library& library, Program program,
                              const std::string& getter) {
  size_t size = 0;
  if (library.GetFunction<GetSize>((getter + "Size").c_str())(program, &size) != 0) return {};
  std::string text(size, '\0');
  return library.GetFunction<GetText>(getter.c_str())(program, text.data()) == 0 ? text : "";
}

}  // namespace

workload::Library LoadCompiler() { return {"libhiprtc", {7, 6, 5}}; }

// A target without feature flags runs with any ECC and XNACK setting.
std::string CompileKernels(const std::string& gfx) {
  const workload::Library library = LoadCompiler();
  const std::string source(workload::GetKernelSource());
  const std::string target = "--offload-arch=" + gfx;
  const char* options[] = {target.c_str(), "-O3", "-std=c++17"};
  Program program = nullptr;
  int status = library.GetFunction<CreateProgram>("hiprtcCreateProgram")(
      &program, source.c_str(), "kernels.hip", 0, nullptr, nullptr);
  if (status != 0)
    throw std::runtime_error("hiprtcCreateProgram returned status " + std::to_string(status));
  status = library.GetFunction<CompileProgram>("hiprtcCompileProgram")(program, std::size(options),
                                                                       options);
  std::string code = status == 0 ? ReadProgramOutput(library, program, "hiprtcGetCode") : "";
  if (!code.empty()) return code;
  const std::string log = ReadProgramOutput(library, program, "hiprtcGetProgramLog");
  throw std::runtime_error("hipRTC returned status " + std::to_string(status) + ": " +
                           log.substr(0, log.find('\0')));
}

}  // namespace quotarig::gpu_query
