quotarig_part(SOURCES container.cc cu_masks.cc settings.cc settings_file.cc visible_gpus.cc
              PUBLIC quotarig_base quotarig_interposer_support)
