# Functions that declare the project's libraries (parts) and install its programs.

# The build tree has the layout of an installation, and the program finds the rest from its own path.
set(QUOTARIG_PRIVATE_DIR lib/quotarig)
set(QUOTARIG_FAKES_DIR ${QUOTARIG_PRIVATE_DIR}/rocm/lib)
set(QUOTARIG_LIBRARIES_DIR ${QUOTARIG_PRIVATE_DIR}/libraries)  # only in the tarball

# quotarig_part([SOURCES file...] [PUBLIC target...] [PRIVATE target...])
#
# Makes the current directory a library that is named after its path: harness/scenario/loader is
# quotarig_harness_scenario_loader. PUBLIC lists the libraries that its headers need, PRIVATE those that
# only its sources need. Two rules keep the dependencies one-way:
# - A part can list only parts that are declared before it.
# - The source root is on no include path. Each part exposes a directory of links to its own headers,
#   so a header of a part that is not listed is not found.
function(quotarig_part)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  file(RELATIVE_PATH directory ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" name quotarig/${directory})
  foreach(dependency IN LISTS arg_PUBLIC arg_PRIVATE)
    if(dependency MATCHES "^quotarig_" AND NOT TARGET ${dependency})
      message(FATAL_ERROR "${directory} depends on ${dependency}, which is not declared before it")
    endif()
  endforeach()

  set(view ${PROJECT_BINARY_DIR}/views/${name})
  file(REMOVE_RECURSE ${view})
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.h *.hip)
  foreach(header IN LISTS headers)
    # A subdirectory with its own CMakeLists.txt is another part.
    string(REGEX REPLACE "/.*" "" first_component ${header})
    if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${first_component}/CMakeLists.txt)
      get_filename_component(parent ${view}/${directory}/${header} DIRECTORY)
      file(MAKE_DIRECTORY ${parent})
      file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${header} ${view}/${directory}/${header} SYMBOLIC)
    endif()
  endforeach()

  if(arg_SOURCES)
    add_library(${name} STATIC ${arg_SOURCES})
    target_include_directories(${name} PUBLIC ${view})
    target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  else()
    add_library(${name} INTERFACE)
    target_include_directories(${name} INTERFACE ${view})
    target_link_libraries(${name} INTERFACE ${arg_PUBLIC})
  endif()
endfunction()

# The product, without the tests.
add_custom_target(quotarig_all)

# Builds a program or shared library into `directory` of the build tree, and installs it there too.
function(quotarig_install target directory)
  # The expression keeps a multi-configuration generator from adding a directory.
  set_target_properties(${target} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/${directory}>
                        LIBRARY_OUTPUT_DIRECTORY $<1:${PROJECT_BINARY_DIR}/${directory}>)
  install(TARGETS ${target} DESTINATION ${directory})
  add_dependencies(quotarig_all ${target})
endfunction()

# For the targets on the kernel launch path. SLP vectorization would load small structs with wider
# accesses than the stores that just wrote them, which defeats store-to-load forwarding.
function(quotarig_optimize_launch_path)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE -fno-tree-slp-vectorize $<$<CONFIG:Release>:-O3>)
  endforeach()
endfunction()
