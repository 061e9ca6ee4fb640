quotarig_part(
  SOURCES downsample.cc page.cc run_json.cc timeline.cc trace.cc
  PUBLIC quotarig_harness_results_evaluation quotarig_harness_support_json
  PRIVATE quotarig_harness_results_report quotarig_sim fmt::fmt)

# The page's own files are built in. The scripts share one scope, in this order.
set(PAGE_STYLE page/page.css)
set(PAGE_SCRIPT page/text.js page/series.js page/strips.js page/cu_map.js page/timeline.js
                page/page.js)
set(PAGE_FRAME page/page.html)
set(constants "")
foreach(part Style Script Frame)
  string(TOUPPER PAGE_${part} files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${${files}})
  string(APPEND constants "constexpr char kPage${part}[] =")
  foreach(file ${${files}})
    file(READ ${file} text)
    string(APPEND constants " R\"page(${text})page\"")
  endforeach()
  string(APPEND constants ";\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@constants@" @ONLY)
target_include_directories(quotarig_harness_results_timeline PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
