# Checks that the model imports no clock, file or entropy function, so that it is deterministic.
execute_process(COMMAND ${NM} --undefined-only --demangle ${LIBRARY}
                OUTPUT_VARIABLE imports COMMAND_ERROR_IS_FATAL ANY)
if(imports MATCHES " U (clock_gettime|gettimeofday|time|rand|getrandom|getenv|f?open(64)?|read)\n"
   OR imports MATCHES "[^\n]*(_clock::now|random_device|fstream)[^\n]*")
  message(FATAL_ERROR "sim/ must not use ${CMAKE_MATCH_0}")
endif()
