# A drop-in for librdkafka's C interface: librdkafka.so.1, and the static inlog::rdkafka for tests.

find_path(INLOG_RDKAFKA_HEADERS rdkafka.h PATH_SUFFIXES librdkafka REQUIRED
          HINTS ${inlog_rdkafka_INCLUDEDIR} DOC "The folder of the rdkafka.h that the drop-in implements")
set(header ${INLOG_RDKAFKA_HEADERS}/rdkafka.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})

# A folder with only librdkafka's headers, so that their neighbours do not hide the system's.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${generated})
file(CREATE_LINK ${INLOG_RDKAFKA_HEADERS} ${generated}/librdkafka SYMBOLIC)

file(STRINGS ${header} codes REGEX "^ *RD_KAFKA_RESP_ERR_[A-Z_]+ *=")
list(TRANSFORM codes REPLACE "^ *RD_KAFKA_RESP_ERR_([A-Z_]+).*" "INLOG_ERROR_CODE(\\1)")
list(JOIN codes "\n" codes)
file(CONFIGURE OUTPUT ${generated}/rdkafka_error_codes.inc CONTENT "${codes}\n")

file(STRINGS ${header} version REGEX "^#define RD_KAFKA_VERSION ")
string(REGEX MATCH "0x(..)(..)(..)" version "${version}")
math(EXPR major 0x${CMAKE_MATCH_1})
math(EXPR minor 0x${CMAKE_MATCH_2})
math(EXPR revision 0x${CMAKE_MATCH_3})
set(INLOG_RDKAFKA_VERSION ${major}.${minor}.${revision} CACHE INTERNAL "")

file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources kafka_address.cc)
add_library(inlog_rdkafka_objects OBJECT ${sources})
inlog_strict(inlog_rdkafka_objects)
set_target_properties(inlog_rdkafka_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
# The link hides which header is meant from a compiler's cache, so the command line must say it.
target_compile_definitions(inlog_rdkafka_objects PRIVATE INLOG_RDKAFKA_VERSION=${INLOG_RDKAFKA_VERSION})
target_compile_options(inlog_rdkafka_objects PRIVATE -fno-semantic-interposition)
target_include_directories(inlog_rdkafka_objects PRIVATE ${PROJECT_SOURCE_DIR}/engine)
target_include_directories(inlog_rdkafka_objects SYSTEM PRIVATE ${generated})
set(dependencies absl::cleanup absl::str_format absl::strings PkgConfig::inlog_re2 ${CMAKE_DL_LIBS})
target_link_libraries(inlog_rdkafka_objects PRIVATE inlog::inlog nlohmann_json::nlohmann_json ${dependencies})

inlog_add_on(rdkafka kafka_address.cc $<TARGET_OBJECTS:inlog_rdkafka_objects>)
target_include_directories(inlog_rdkafka SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(inlog_rdkafka PUBLIC inlog::testing PRIVATE ${dependencies})

# It is never unloaded, because its threads may outlive a dlclose.
add_library(inlog_rdkafka_shared SHARED $<TARGET_OBJECTS:inlog_rdkafka_objects>)
target_link_libraries(inlog_rdkafka_shared PRIVATE inlog::inlog ${dependencies})
target_link_options(inlog_rdkafka_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic LINKER:-z,nodelete)
set_target_properties(inlog_rdkafka_shared PROPERTIES OUTPUT_NAME rdkafka SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/rdkafka LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
configure_file(rdkafka.pc.in ${PROJECT_BINARY_DIR}/rdkafka/rdkafka.pc @ONLY)
