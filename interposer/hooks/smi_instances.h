// A hook cannot tell through which loaded instance of a library it was called, so one hook is
// instantiated for each.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "interposer/hooks/hooks.h"
#include "interposer/hooks/symbol_table.h"

namespace quotarig::hooks {

// `Library` holds one instance's original functions. `kHook` takes it as its first parameter,
// followed by the call's arguments.
template <typename Library>
class SmiInstances {
 public:
  static Library& GetInstance(size_t instance_index) { return instances_[instance_index]; }

  template <typename Function, auto kHook>
  [[nodiscard]] static bool Redirect(const SymbolTable& library, std::string_view name,
                                     size_t instance_index) {
    constexpr auto kHooks =
        MakeInstanceHooks<Function, kHook>(std::make_index_sequence<kMaxSmiInstances>());
    return library.Redirect<Function>(name, kHooks[instance_index]);
  }

 private:
  template <size_t kInstance, auto kHook, typename Status, typename... Arguments>
  static Status CallWithInstance(Arguments... arguments) {
    return kHook(instances_[kInstance], arguments...);
  }

  template <typename Function, auto kHook, size_t... kInstances>
  static constexpr std::array<Function*, kMaxSmiInstances> MakeInstanceHooks(
      std::index_sequence<kInstances...> /*all*/) {
    return {CallWithInstance<kInstances, kHook>...};
  }

  static inline constinit std::array<Library, kMaxSmiInstances> instances_{};
};

}  // namespace quotarig::hooks
