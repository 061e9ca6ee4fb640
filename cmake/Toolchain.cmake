# Compiler settings for every target of this project.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# A unity build, with one translation unit per target, is the fastest from scratch, because most of
# the time goes to the standard library's templates. A build with tests is for development, and
# compiles file by file so that an edit rebuilds in seconds.
if(NOT DEFINED CMAKE_UNITY_BUILD AND NOT QUOTARIG_BUILD_TESTS)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers)
# Fused multiply-adds would make the model's results depend on the compiler.
add_compile_options(-ffp-contract=off)
# This also drops the unused sections of a static libstdc++ that would require the newest glibc.
add_link_options(LINKER:--as-needed,--gc-sections)
# Optimize even if a parent project sets no build type.
add_compile_options($<$<CONFIG:>:-O2>)

if(QUOTARIG_WERROR)
  add_compile_options(-Werror)
endif()

# GCC 12 sees overlapping and oversized copies in correct std::string code (GCC bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)
endif()

if(QUOTARIG_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
