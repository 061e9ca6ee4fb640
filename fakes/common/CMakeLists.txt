quotarig_part(SOURCES mutex.cc process.cc PUBLIC quotarig_base quotarig_abi PRIVATE Threads::Threads)

# Gives `target` the header exported_names.inc, which has QUOTARIG_EXPORTED(name) for each function
# in the version script exports.map of the current directory. That script alone decides what is visible.
function(quotarig_list_exports target stubs_source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exports.map)
  file(READ exports.map script)
  string(REGEX REPLACE "#[^\n]*|}[^;]*;" "" script "${script}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+;" names "${script}")
  list(FILTER names EXCLUDE REGEX "^$")
  list(JOIN names ")\nQUOTARIG_EXPORTED(" rows)
  file(CONFIGURE OUTPUT exported_names.inc CONTENT "QUOTARIG_EXPORTED(${rows})\n")
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  # `stubs_source` defines a weak stub for every name, which the linker replaces by the definition.
  set_source_files_properties(${stubs_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()

# Ships the shared library `target` as lib`name`.so.`major`, exporting what exports.map lists.
# It brings its own C++ library, so that it neither needs nor disturbs the program's, and is never
# unloaded, since it has fork handlers.
function(quotarig_install_fake target name major)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major}
                        INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON LINK_DEPENDS ${script})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--version-script=${script},-Bsymbolic,--enable-new-dtags
                      LINKER:--gc-sections,--no-undefined,-z,nodelete)
  quotarig_install(${target} ${QUOTARIG_FAKES_DIR})
endfunction()

# Ships lib`name`.so as a link to lib`name`.so.`major`.
function(quotarig_install_unversioned_link name major)
  set(directory ${PROJECT_BINARY_DIR}/${QUOTARIG_FAKES_DIR})
  file(MAKE_DIRECTORY ${directory})
  file(CREATE_LINK lib${name}.so.${major} ${directory}/lib${name}.so SYMBOLIC)
  install(FILES ${directory}/lib${name}.so DESTINATION ${QUOTARIG_FAKES_DIR})
endfunction()
