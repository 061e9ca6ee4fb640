// The binary encoding of values that pass between processes of the same build. It is not a storage
// format: it has no version and uses the host's byte order.
//
// Serializable types are arithmetic types, enums, the value types of base/, the standard types
// whose cereal headers are included below, and aggregates of serializable types. An aggregate needs
// no declaration. This header is slow to compile, so keep it out of widely included headers.
#pragma once

#include <cereal/cereal.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/bytes.h"
#include "base/cu_mask.h"
#include "harness/support/serialization/fields.h"

namespace quotarig::serialization {

// These archives replace cereal's binary archives, which require iostreams and allocate whatever
// container size the input specifies.
class OutputArchive : public cereal::OutputArchive<OutputArchive> {
 public:
  explicit OutputArchive(std::string& bytes)
      : cereal::OutputArchive<OutputArchive>(this), bytes_(bytes) {}

  void Write(const void* data, size_t size) { bytes_.append(static_cast<const char*>(data), size); }

 private:
  std::string& bytes_;
};

class InputArchive : public cereal::InputArchive<InputArchive> {
 public:
  explicit InputArchive(std::string_view bytes)
      : cereal::InputArchive<InputArchive>(this), remaining_(bytes) {}

  size_t remaining_size() const { return remaining_.size(); }

  void CheckRemainingSize(uint64_t size) const {
    if (size > remaining_.size()) throw cereal::Exception("the input is truncated");
  }
  void Read(void* data, size_t size) {
    CheckRemainingSize(size);
    remaining_.remove_prefix(remaining_.copy(static_cast<char*>(data), size));
  }

 private:
  std::string_view remaining_;
};

// A type that is encoded as its object representation.
template <typename Type>
concept Scalar =
    std::is_arithmetic_v<Type> || std::same_as<Type, Bytes> || std::same_as<Type, CuMask>;

// cereal finds these functions by argument-dependent lookup and prescribes their names.
// NOLINTBEGIN(readability-identifier-naming)
template <Scalar Type>
void save(OutputArchive& archive, const Type& value) {
  archive.Write(&value, sizeof value);
}
template <Scalar Type>
void load(InputArchive& archive, Type& value) {
  if constexpr (std::same_as<Type, bool>) {
    uint8_t byte = 0;
    archive(byte);
    if (byte > 1) throw cereal::Exception("a bool is neither 0 nor 1");
    value = byte == 1;
  } else {
    archive.Read(&value, sizeof value);
  }
}

template <typename Type>
void save(OutputArchive& archive, const cereal::BinaryData<Type>& block) {
  archive.Write(block.data, block.size);
}
template <typename Type>
void load(InputArchive& archive, cereal::BinaryData<Type>& block) {
  archive.Read(block.data, block.size);
}

template <typename Type>
void save(OutputArchive& archive, const cereal::SizeTag<Type>& tag) {
  archive(tag.size);
}
// Each element occupies at least one byte, which bounds the container's size before it is resized.
template <typename Type>
void load(InputArchive& archive, cereal::SizeTag<Type>& tag) {
  archive(tag.size);
  archive.CheckRemainingSize(tag.size);
}

template <typename Archive, typename Type>
void serialize(Archive& archive, cereal::NameValuePair<Type>& named) {
  archive(named.value);
}
template <typename Archive, Aggregate Struct>
void serialize(Archive& archive, Struct& value) {
  VisitFields(value, archive);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace quotarig::serialization

CEREAL_SETUP_ARCHIVE_TRAITS(quotarig::serialization::InputArchive,
                            quotarig::serialization::OutputArchive)

namespace quotarig::serialization {

// Returns the concatenated encodings of `values`. Padding is not encoded, so the result can serve
// as a key.
std::string Serialize(const auto&... values) {
  std::string bytes;
  OutputArchive archive(bytes);
  archive(values...);
  return bytes;
}

// Returns nullopt unless `bytes` is exactly the encoding of one Value. Enum values are not
// range-checked.
template <typename Value>
std::optional<Value> Deserialize(std::string_view bytes) {
  InputArchive archive(bytes);
  Value value{};
  try {
    archive(value);
  } catch (const cereal::Exception&) {
    return std::nullopt;
  }
  if (archive.remaining_size() != 0) return std::nullopt;
  return value;
}

}  // namespace quotarig::serialization
