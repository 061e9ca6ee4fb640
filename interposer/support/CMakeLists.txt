quotarig_part(SOURCES buffer.cc file.cc message.cc text.cc)
