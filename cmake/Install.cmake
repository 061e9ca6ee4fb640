# Installs data files and defines the packages. Parts.cmake installs programs and libraries.

include(CMakePackageConfigHelpers)

install(DIRECTORY profiles scenarios DESTINATION share/quotarig)
install(FILES docs/reference/scenario.schema.json DESTINATION share/quotarig)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/quotarig)
install(DIRECTORY docs examples DESTINATION share/doc/quotarig USE_SOURCE_PERMISSIONS
        PATTERN examples/CMakeLists.txt EXCLUDE)

set(generated ${PROJECT_BINARY_DIR}/to_install)
configure_file(cmake/package/quotarigConfig.cmake.in ${generated}/quotarigConfig.cmake @ONLY)
# Releases are backward compatible.
write_basic_package_version_file(${generated}/quotarigConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/quotarigConfig.cmake ${generated}/quotarigConfigVersion.cmake
              cmake/package/QuotarigDiscovery.cmake cmake/package/QuotarigTesting.cmake
        DESTINATION lib/cmake/quotarig)

foreach(row "bash;bash-completion/completions;quotarig" "zsh;zsh/vendor-completions;_quotarig"
            "fish;fish/vendor_completions.d;quotarig.fish")
  list(POP_FRONT row shell directory name)
  add_custom_command(OUTPUT ${generated}/${name}
                     COMMAND quotarig completion ${shell} > ${generated}/${name}
                     DEPENDS quotarig VERBATIM)
  install(FILES ${generated}/${name} DESTINATION share/${directory})
  list(APPEND completions ${generated}/${name})
endforeach()
add_custom_target(quotarig_completions ALL DEPENDS ${completions})
add_dependencies(quotarig_all quotarig_completions)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME quotarig-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The quotarig developers")
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/package/BundleLibraries.cmake)
set(CPACK_QUOTARIG_LIBRARIES_DIR ${QUOTARIG_LIBRARIES_DIR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs Kubernetes pods that share an AMD GPU as real processes on a simulated one.")
include(CPack)
