# It runs before libc and any sanitizer's runtime are initialized, so it links neither, and compiles
# the sources that it shares with the interposer without the options that would call them.
add_library(quotarig-preload MODULE preload.cc libc_subset.cc ../restart/restart.cc
            ../settings/settings_file.cc ../support/buffer.cc ../support/message.cc
            ../support/text.cc)
foreach(part restart settings support)
  target_include_directories(quotarig-preload PRIVATE
                             $<TARGET_PROPERTY:quotarig_interposer_${part},INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()
set_source_files_properties(libc_subset.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(quotarig-preload PRIVATE -fno-sanitize=all -fno-stack-protector
                       -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_link_options(quotarig-preload PRIVATE -fno-sanitize=all -nostdlib
                    LINKER:-z,now,-z,initfirst,--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
quotarig_install(quotarig-preload ${QUOTARIG_PRIVATE_DIR})
