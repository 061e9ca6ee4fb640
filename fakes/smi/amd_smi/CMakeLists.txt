quotarig_part(PUBLIC quotarig_fakes_smi)

add_library(quotarig_fake_amd_smi SHARED
            static_info.cc handles.cc metrics.cc setters.cc topology.cc unsupported.cc)
target_link_libraries(quotarig_fake_amd_smi PRIVATE quotarig_fakes_smi_amd_smi
                                                    quotarig_fake_rocm_smi_objects)
quotarig_list_exports(quotarig_fake_amd_smi unsupported.cc)
quotarig_install_smi(quotarig_fake_amd_smi amd_smi 26 1 24 25 27)
