# A user's project that builds quotarig from a git repository, and runs the bundled scenarios.
cmake_minimum_required(VERSION 3.22)
project(fetches C)

include(FetchContent)
FetchContent_Declare(quotarig GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(quotarig)

enable_testing()
quotarig_add_scenarios(${quotarig_SCENARIOS})

add_library(toy MODULE ${quotarig_SOURCE_DIR}/examples/toy-interposer/toy_interposer.c)
quotarig_add_scenarios(${quotarig_SOURCE_DIR}/examples/toy-interposer/scenarios
                       INTERPOSER toy PREFIX toy.)

add_test(NAME installs_nothing_of_ours
         COMMAND sh -c "'${CMAKE_COMMAND}' --install . --prefix installed && test ! -e installed")
