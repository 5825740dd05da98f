set(targets
  attach_decoders.cc attach_messages.cc batch_reader.cc log_world.cc plain_decoder.cc recovery.cc)

target_sources(inlog_tests PRIVATE fuzz_test.cc holder_test.cc ${targets})
set_source_files_properties(fuzz_test.cc TARGET_DIRECTORY inlog_tests
  PROPERTIES COMPILE_DEFINITIONS INLOG_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/found")

option(INLOG_FUZZ "Build the libFuzzer programs, which need Clang" OFF)
if(NOT INLOG_FUZZ)
  return()
endif()

# Instrumented code compiles slowly, so this takes only the log, the layers below it, the disk,
# and what the decoders of attach/ need.
function(sources_of target pattern)
  get_target_property(found ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  list(FILTER found INCLUDE REGEX "${pattern}")
  list(FILTER found EXCLUDE REGEX "rocksdb/|posix/(disk|file|lock|permissions|socket|mapped_|unsynced_)")
  list(TRANSFORM found PREPEND ${folder}/)
  set(targets ${targets} ${found} PARENT_SCOPE)
endfunction()
sources_of(inlog "^(base|format|common|env|log)/|^cleaner/(key_map|segment_compactor)")
sources_of(inlog "^attach/records|^coordinator/assignors")
sources_of(inlog_testing "disk|^file_|mount|store|trace")

add_library(inlog_fuzzed STATIC ${targets})
inlog_strict(inlog_fuzzed)
target_include_directories(inlog_fuzzed
  PUBLIC .. ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/engine)
target_compile_options(inlog_fuzzed PRIVATE -fsanitize=fuzzer-no-link)
target_precompile_headers(inlog_fuzzed PRIVATE $<TARGET_PROPERTY:inlog,PRECOMPILE_HEADERS>)
target_link_libraries(inlog_fuzzed PUBLIC $<TARGET_PROPERTY:inlog,LINK_LIBRARIES>)

function(add_fuzzer name function)
  add_executable(fuzz_${name} main.cc)
  target_compile_definitions(fuzz_${name} PRIVATE INLOG_FUZZ_TARGET=${function})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE inlog_fuzzed)
endfunction()
add_fuzzer(attach_decoders FuzzAttachDecoders)
add_fuzzer(batch_reader FuzzBatchReader)
add_fuzzer(recovery FuzzRecovery)
