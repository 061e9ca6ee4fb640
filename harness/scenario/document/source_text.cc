#include "harness/scenario/document/source_text.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/bytes.h"
#include "harness/scenario/document/file_store.h"
#include "harness/scenario/model/limits.h"
#include "harness/support/text/encoding.h"

namespace quotarig::scenario {
namespace {

std::string ReadBytes(const Origin& file, const FileStore& files, const Origin* includer) {
  const std::string& path = file.source->name;
  const auto reject = [&](std::string_view cause) {
    if (includer == nullptr) ThrowInputError(file, fmt::format("cannot read the file: {}", cause));
    ThrowInputError(*includer, fmt::format("cannot include \"{}\": {}", path, cause));
  };
  const std::string too_large = fmt::format("it is larger than the limit of {} MiB", kMaxFileMib);
  if (!files.reads_from_disk()) {
    const BundledFile* stored = files.Find(path);
    if (stored == nullptr) reject("it is not among the stored files");
    if (stored->text.size() > MiB(kMaxFileMib).count()) reject(too_large);
    return stored->text;
  }
  // Opening a FIFO can block, and reading a device may never reach EOF.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) reject(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) reject("it is a directory");
  if (!S_ISREG(status.st_mode)) reject("it is not a regular file");

  std::ifstream stream(path, std::ios::binary);
  std::string bytes;
  char buffer[16384];
  while (stream.read(buffer, sizeof buffer).gcount() > 0) {
    bytes.append(buffer, stream.gcount());
    if (bytes.size() > MiB(kMaxFileMib).count()) reject(too_large);
  }
  if (!stream.eof()) reject(std::strerror(errno));
  return bytes;
}

std::string ReadText(const Origin& file, const FileStore& files, const Origin* includer) {
  try {
    return DecodeText(ReadBytes(file, files, includer), file.source->name);
  } catch (const EncodingError& error) {
    ThrowInputError({file.source, error.line}, error.cause);
  }
}

}  // namespace

SourceText LoadText(const std::string& path, FileStore& files, const Origin* includer) {
  Source source{path};
  if (includer != nullptr) {
    const std::string& outer = includer->source->included_from;
    source.included_from =
        ToString(includer->location()) + (outer.empty() ? "" : ", from " + outer);
  }
  const Origin file{std::make_shared<const Source>(std::move(source))};
  std::string text = ReadText(file, files, includer);
  if (files.reads_from_disk()) files.RecordText(path, text);
  return {file, std::move(text)};
}

}  // namespace quotarig::scenario
