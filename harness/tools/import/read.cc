#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "harness/support/os/file.h"
#include "harness/tools/import/formats.h"
#include "harness/tools/import/import.h"

namespace quotarig::import {
namespace {

Trace ParseTrace(BlockSource blocks, const std::string& name) {
  Input input(std::move(blocks), name);
  const std::string_view start = input.PeekBuffer();
  if (start.empty()) input.RejectFile("it is empty");
  const size_t first = start.find_first_not_of(" \t\r\n");
  const bool is_json =
      first != std::string_view::npos && (start[first] == '{' || start[first] == '[');
  return is_json ? ReadTorchJson(input) : ReadRocprofCsv(input);
}

}  // namespace

Trace ReadTraceFile(const std::string& path) {
  const os::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  int error = file ? 0 : errno;
  std::string block(kBlockSize, '\0');
  const auto read_block = [&]() -> std::string_view {
    size_t size = 0;  // a pipe may return short reads
    while (error == 0 && size < block.size()) {
      const ssize_t count = read(file.get(), block.data() + size, block.size() - size);
      if (count == 0) break;
      if (count > 0) size += count;
      if (count < 0 && errno != EINTR) error = errno;
    }
    if (error != 0)
      throw std::runtime_error(std::string("cannot read it: ") + std::strerror(error));
    return {block.data(), size};
  };
  return ParseTrace(read_block, path);
}

Trace ReadTrace(std::string_view bytes, const std::string& name) {
  const auto read_block = [&] {
    const std::string_view block = bytes.substr(0, kBlockSize);
    bytes.remove_prefix(block.size());
    return block;
  };
  return ParseTrace(read_block, name);
}

}  // namespace quotarig::import
