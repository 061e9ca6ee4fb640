quotarig_part(SOURCES code_object_reader.cc code_object_writer.cc hami_annotations.cc message_pack.cc
                      timed_kernels.cc
              PUBLIC quotarig_base)
