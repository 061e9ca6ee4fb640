// Visits the fields of a struct without a list of them, so that a new field cannot be omitted.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <type_traits>

namespace quotarig::serialization {

// A struct with public fields and no constructors.
template <typename Type>
concept Aggregate = std::is_class_v<Type> && std::is_aggregate_v<Type>;

namespace internal {

struct AnyField {
  // Never called, but clang requires a definition if `Type` has internal linkage.
  template <typename Type>
  operator Type() const {  // NOLINT(google-explicit-constructor)
    std::abort();
  }
};

}  // namespace internal

// Returns the number of direct fields of `Struct`, so that a list of stored keys can assert that it
// is complete. REQUIRES: `Struct` is an aggregate without C arrays.
template <typename Struct, typename... Fields>
constexpr size_t CountFields() {
  if constexpr (requires { Struct{Fields()..., internal::AnyField()}; }) {
    return CountFields<Struct, Fields..., internal::AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// Calls `visit` once, with references to all fields of `value` in declaration order. A structured
// binding must name every field, so a struct that cannot be visited completely, such as one with a
// base class or a C array, fails to compile.
template <Aggregate Struct>
void VisitFields(Struct& value,
                 auto&& visit) {  // NOLINT(readability-function-cognitive-complexity)
  constexpr size_t kFieldCount = CountFields<std::remove_const_t<Struct>>();
  static_assert(kFieldCount >= 1 && kFieldCount <= 26, "add a case for this field count");
#define QUOTARIG_VISIT_FIELDS(count, ...) \
  if constexpr (kFieldCount == (count)) { \
    auto& [__VA_ARGS__] = value;          \
    visit(__VA_ARGS__);                   \
  }
  // clang-format off
  QUOTARIG_VISIT_FIELDS(1, a)
  QUOTARIG_VISIT_FIELDS(2, a, b)
  QUOTARIG_VISIT_FIELDS(3, a, b, c)
  QUOTARIG_VISIT_FIELDS(4, a, b, c, d)
  QUOTARIG_VISIT_FIELDS(5, a, b, c, d, e)
  QUOTARIG_VISIT_FIELDS(6, a, b, c, d, e, f)
  QUOTARIG_VISIT_FIELDS(7, a, b, c, d, e, f, g)
  QUOTARIG_VISIT_FIELDS(8, a, b, c, d, e, f, g, h)
  QUOTARIG_VISIT_FIELDS(9, a, b, c, d, e, f, g, h, i)
  QUOTARIG_VISIT_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  QUOTARIG_VISIT_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  QUOTARIG_VISIT_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  QUOTARIG_VISIT_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  QUOTARIG_VISIT_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  QUOTARIG_VISIT_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  QUOTARIG_VISIT_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  QUOTARIG_VISIT_FIELDS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  QUOTARIG_VISIT_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  QUOTARIG_VISIT_FIELDS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  QUOTARIG_VISIT_FIELDS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  QUOTARIG_VISIT_FIELDS(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  QUOTARIG_VISIT_FIELDS(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  QUOTARIG_VISIT_FIELDS(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  QUOTARIG_VISIT_FIELDS(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  QUOTARIG_VISIT_FIELDS(25, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x,
                        y)
  QUOTARIG_VISIT_FIELDS(26, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x,
                        y, z)
  // clang-format on
#undef QUOTARIG_VISIT_FIELDS
}

}  // namespace quotarig::serialization
