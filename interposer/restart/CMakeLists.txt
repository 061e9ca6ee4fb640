quotarig_part(SOURCES restart.cc HIDES quotarig_interposer_support)
