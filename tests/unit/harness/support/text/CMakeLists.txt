quotarig_unit_test(text_test SOURCES encoding_test.cc strings_test.cc unicode_test.cc
                   LIBRARIES quotarig_harness_support_text)
