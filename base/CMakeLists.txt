quotarig_part(SOURCES cu_list.cc)
