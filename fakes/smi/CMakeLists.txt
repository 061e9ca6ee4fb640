# What both libraries answer with.
quotarig_part(SOURCES api_context.cc identity.cc links.cc memory.cc processes.cc release.cc sensors.cc
              PUBLIC quotarig_abi quotarig_fakes_channel)

# Ships `target` as lib`name`.so.`major`, and as links with no version and with the other majors.
# It learns from the name by which it was loaded which release it is to be.
function(quotarig_install_smi target name major)
  quotarig_install_fake(${target} ${name} ${major})
  quotarig_install_unversioned_link(${name} ${major})
  foreach(other ${ARGN})
    set(link ${PROJECT_BINARY_DIR}/${QUOTARIG_FAKES_DIR}/lib${name}.so.${other})
    file(CREATE_LINK lib${name}.so.${major} ${link} SYMBOLIC)
    install(FILES ${link} DESTINATION ${QUOTARIG_FAKES_DIR})
  endforeach()
endfunction()

add_subdirectory(rocm_smi)
add_subdirectory(amd_smi)

# Older clients look for the driver in the output of lsmod.
configure_file(lsmod ${PROJECT_BINARY_DIR}/${QUOTARIG_PRIVATE_DIR}/rocm/bin/lsmod COPYONLY)
install(PROGRAMS lsmod DESTINATION ${QUOTARIG_PRIVATE_DIR}/rocm/bin)
