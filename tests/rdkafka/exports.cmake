# Checks that LIBRARY exports exactly the functions that the headers in HEADERS declare. One that is
# missing stops programs from loading, or reaches the copy of librdkafka inside a Python wheel.
cmake_minimum_required(VERSION 3.25)

execute_process(
  COMMAND ${COMPILER} -E -P -x c++ -include ${HEADERS}/rdkafka.h ${HEADERS}/rdkafka_mock.h
  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
# A name before a parenthesis is a function, unless it is a type, whose name ends in _t.
string(REGEX MATCHALL "rd_kafka_[A-Za-z0-9_]+[ \n]*\\(" declared "${text}")
list(TRANSFORM declared REPLACE "[ \n(]" "")
list(FILTER declared EXCLUDE REGEX "_t$")

execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${LIBRARY}
                OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${text}")

set(missing ${declared})
list(REMOVE_ITEM missing ${exported})
set(extra ${exported})
list(REMOVE_ITEM extra ${declared})
if(missing OR extra OR NOT declared)
  message(FATAL_ERROR "Declared but not exported: ${missing}\nExported but not declared: ${extra}")
endif()
list(LENGTH exported count)
message(STATUS "${count} functions")
