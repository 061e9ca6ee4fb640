find_package(utf8cpp REQUIRED)

quotarig_part(
  SOURCES encoding.cc input_error.cc strings.cc unicode.cc
  PRIVATE fmt::fmt utf8::cpp)
