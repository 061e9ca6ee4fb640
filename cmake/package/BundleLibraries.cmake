# CPack runs this on the staging directory. A tarball cannot declare dependencies, so it bundles the
# shared libraries that a host may lack, each with its licence.

if(NOT CPACK_GENERATOR STREQUAL "TGZ")
  return()
endif()

set(prefix ${CPACK_TEMPORARY_DIRECTORY})
set(library_directory ${prefix}/${CPACK_QUOTARIG_LIBRARIES_DIR})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${prefix}/bin/quotarig RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^(ld-linux|libc\\.|libm\\.|libgcc_s\\.|libstdc\\+\\+\\.)")
file(MAKE_DIRECTORY ${library_directory})
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} library)
  file(COPY_FILE ${library} ${library_directory}/${name})

  cmake_path(GET library FILENAME file)
  execute_process(COMMAND dpkg-query --search */${file} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  if(EXISTS /usr/share/doc/${owner}/copyright)
    file(COPY_FILE /usr/share/doc/${owner}/copyright ${library_directory}/${name}.copyright)
  else()
    message(WARNING "The licence of ${name} was not found. Add it before you pass the tarball on.")
  endif()
endforeach()
