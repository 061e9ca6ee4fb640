# Two other ways to limit GPU time, for `quotarig bench` to compare ours with. Not for deployment.
quotarig_part(SOURCES baseline.cc PUBLIC quotarig_abi quotarig_interposer_hooks)

foreach(name observer predictor)
  add_library(quotarig-${name} MODULE ${name}.cc)
  target_link_libraries(quotarig-${name} PRIVATE quotarig_interposer_baselines ${CMAKE_DL_LIBS})
  target_link_options(quotarig-${name} PRIVATE LINKER:-z,now,--no-undefined,--undefined=la_version)
  quotarig_install(quotarig-${name} ${QUOTARIG_PRIVATE_DIR})
endforeach()
