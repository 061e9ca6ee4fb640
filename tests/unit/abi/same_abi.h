// Compile-time comparisons of our declarations with AMD's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace quotarig {

// True if A and B have the same size and calling convention, applied recursively to pointees and
// function signatures.
template <typename A, typename B>
constexpr bool HasSameLayout();

template <typename A, typename B>
inline constexpr bool kHasSameLayout = HasSameLayout<A, B>();

template <typename ResultA, typename... A, typename ResultB, typename... B>
constexpr bool HasSameSignature(ResultA (*)(A...), ResultB (*)(B...)) {
  if constexpr (sizeof...(A) != sizeof...(B)) {
    return false;
  } else {
    return HasSameLayout<ResultA, ResultB>() && (HasSameLayout<A, B>() && ...);
  }
}

template <typename T>
concept Sized = requires {
  sizeof(T);
};

template <typename A, typename B>
constexpr bool HasSameLayout() {
  if constexpr (std::is_function_v<A> && std::is_function_v<B>) {
    return HasSameSignature(static_cast<A*>(nullptr), static_cast<B*>(nullptr));
  } else if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    return HasSameLayout<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
  } else if constexpr (Sized<A> && Sized<B>) {
    return sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B> &&
           std::is_class_v<A> == std::is_class_v<B> &&
           std::is_floating_point_v<A> == std::is_floating_point_v<B>;
  } else {
    return Sized<A> == Sized<B> && std::is_void_v<A> == std::is_void_v<B>;
  }
}

static_assert(!kHasSameLayout<int(int), int(int, int)> &&
              !kHasSameLayout<int(int*), int(size_t*)> && !kHasSameLayout<int(int), void(int)> &&
              !kHasSameLayout<int(size_t), int(void*)>);

}  // namespace quotarig

#define SAME(local, upstream) \
  static_assert(static_cast<int64_t>(local) == static_cast<int64_t>(upstream))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and member names
#define SAME_FIELD(Local, local, Upstream, upstream)                      \
  static_assert(offsetof(Local, local) == offsetof(Upstream, upstream) && \
                sizeof(Local{}.local) == sizeof(Upstream{}.upstream))
// NOLINTEND(bugprone-macro-parentheses)
