quotarig_part(
  SOURCES elf_file.cc file.cc output_file.cc poller.cc scratch_dir.cc signals.cc temporary_files.cc
  PUBLIC quotarig_base)
